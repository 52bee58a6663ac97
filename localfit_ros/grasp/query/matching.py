"""Finds the stored attempts whose object and grasp features match those of a queried grasp."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE, HistoryArrays, labels_differ
from localfit_ros.grasp.query.space import distance_beyond_noise, tolerances_apart


class Match(NamedTuple):
    """The stored object and grasp that are nearest to a queried grasp, and how near they are."""

    nearest: int  # The index of the nearest stored grasp.
    distance: float  # To that grasp, in units of the familiarity limit.
    copy: int  # Which of the query's symmetric copies is nearest to it.
    owner: int  # The index of the nearest stored object.
    part: int  # That object's part, or NONE if the query is too far from it.
    known: float  # That object's similarity from 0 to 1, or 0 if there are no object features.
    close: int  # How many stored grasps are similar enough for their attempts to count.


@compiled_in_place
def find_match(
    arrays: HistoryArrays,
    copies: Floats,
    neighbours: Ints,
    limits: Floats,
    grasps: Ints,
    closeness: Floats,
) -> Match:
    """Find the stored object and grasps that are the same as, or similar to, a queried grasp.

    The search covers the query's nearest neighbours, and the nearest object's latest grasps.

    Args:
        arrays: The stored attempts, grasps and objects.
        copies: The query's object and grasp features at each of the s poses that the object's
            symmetry makes equivalent, with shape (s, d). They are scaled so that a distance of 1 is
            the matching tolerance.
        neighbours: The indices of the k stored grasps nearest to each pose, with shape (s, k).
        limits: For each feature, the largest difference that still counts as near the training
            data, on the same scale. The shape is (d,).
        grasps: An output for the indices of the similar grasps, of which `Match.close` are written.
            It needs room for s * (k + LATEST_GRASPS).
        closeness: An output for each one's similarity, which is 1 for the same grasp of the same
            object.
    """
    objects, centres = arrays.objects, arrays.object_coordinates
    width, searched = centres.shape[1], neighbours.shape[1]
    view, owner, owner_apart = copies[0, :width], 0, math.inf
    for number in neighbours[0]:
        one = arrays.grasps[number]["object"]
        apart = tolerances_apart(view, centres[one], owner_apart)
        if apart < owner_apart:
            owner, owner_apart = one, apart

    least, nearest, nearest_copy, count = math.inf, 0, 0, 0
    for copy in range(len(copies)):
        asked, latest = copies[copy, width:], objects[owner]["newest_grasp"]
        for place in range(searched + tuned.LATEST_GRASPS):
            number = neighbours[copy, place] if place < searched else latest
            if number == NONE:
                break
            latest = latest if place < searched else arrays.grasps[latest]["next"]
            one, stored = arrays.grasps[number]["object"], arrays.grasp_coordinates[number]
            squared = distance_beyond_noise(view, centres[one], limits[:width]) ** 2
            squared += distance_beyond_noise(asked, stored, limits[width:]) ** 2
            if squared < least:
                least, nearest, nearest_copy = squared, number, copy
            apart = tolerances_apart(view, centres[one])
            close = _closeness(apart, tuned.OBJECT_FALLOFF)
            if close >= tuned.LEAST_CLOSENESS and not is_look_alike(
                objects[one], apart, objects[owner], owner_apart
            ):
                close *= _closeness(tolerances_apart(asked, stored), tuned.GRASP_FALLOFF)
                count = _list_once(grasps, closeness, count, number, close)
    part = objects[owner]["part"] if owner_apart <= tuned.SAME_PART else NONE
    known = _closeness(owner_apart, tuned.OBJECT_FALLOFF) if width else 0.0
    return Match(nearest, math.sqrt(least), nearest_copy, owner, part, known, count)


@compiled
def matched_attempts(arrays: HistoryArrays, grasps: Ints, closeness: Floats) -> tuple[Ints, Floats]:
    """Return the latest attempts of the grasps that match a query, and a weight for each attempt.

    A grasp that is similar to the queried one, but not the same, contributes only a few attempts.
    However often it succeeded, that cannot prove that the queried grasp will.

    Args:
        arrays: The stored attempts, grasps and objects.
        grasps: The indices of the matching grasps.
        closeness: Each grasp's similarity to the query, from 0 to 1.

    Returns:
        The attempts' indices, newest first, and their weights from 0 to 1.
    """
    rows, weights = np.empty(tuned.MOST_ATTEMPTS, np.int32), np.empty(tuned.MOST_ATTEMPTS)
    heads, count = arrays.grasps["newest_attempt"][grasps], 0
    allowed = 1 + tuned.BORROWED * closeness / (1 - closeness)
    while count < len(rows) and len(heads) and heads.max() != NONE:
        place = heads.argmax()
        rows[count], weights[count] = heads[place], closeness[place] * min(allowed[place], 1)
        allowed[place], count = allowed[place] - 1, count + 1
        heads[place] = arrays.attempts[heads[place]]["previous"] if allowed[place] > 0 else NONE
    return rows[:count], weights[:count]


@compiled_in_place
def is_look_alike(one: Struct, apart: float, nearest: Struct, nearest_apart: float) -> bool:
    """Return whether a stored object resembles the queried object but is a different item.

    That is so if the stored object's label differs from that of the best matching object, and its
    features are also clearly farther from the query than the best match's are.

    Args:
        one: The `StoredObject` record to test.
        apart: Its feature distance from the queried object, scaled so that a distance of 1 is the
            matching tolerance.
        nearest: The record of the best matching object.
        nearest_apart: That object's distance from the queried object, on the same scale.
    """
    differs = labels_differ(one["label"], nearest["label"])
    return bool(differs and apart > 2 * nearest_apart + tuned.LOOK_ALIKE)


@compiled_in_place
def _closeness(apart: float, falloff: float) -> float:
    """Convert a distance between two objects or two grasps to a similarity from 0 to 1.

    The distance `apart` is scaled so that 1 is the matching tolerance. The similarity is 1 up to
    that distance, and then falls as a Gaussian whose standard deviation is `falloff`.
    """
    return math.exp(-((max(apart - 1, 0.0) / falloff) ** 2) / 2)


@compiled_in_place
def _list_once(grasps: Ints, closeness: Floats, count: int, number: int, close: float) -> int:
    """Add a stored grasp to a list of matches without duplicates, and return the list's new length.

    A grasp that is too dissimilar is ignored. One that is listed already keeps its best similarity.

    Args:
        grasps: The listed grasps' indices, which are updated in place.
        closeness: The listed grasps' similarities to the query, which are updated in place.
        count: The number of grasps that are listed so far.
        number: The index of the grasp to add.
        close: Its similarity to the query, from 0 to 1.
    """
    if close < tuned.LEAST_CLOSENESS:
        return count
    for place in range(count):
        if grasps[place] == number:
            closeness[place] = max(closeness[place], close)
            return count
    grasps[count], closeness[count] = number, close
    return count + 1
