"""Finds the stored attempts of the same object and grasp as a query, going by their features."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct
from localfit_ros.compiled import compiled, compiled_in_place
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.history import NONE, HistoryArrays, labels_differ
from localfit_ros.grasp.query.space import distance_beyond_noise, tolerances_apart


class Match(NamedTuple):
    """The stored object and grasps that are nearest to a query."""

    nearest: int  # The number of the nearest grasp.
    distance: float  # To that grasp, in units of the familiarity limit.
    copy: int  # Which of the query's symmetric copies is nearest to it.
    owner: int  # The number of the nearest object.
    part: int  # That object's part, or NONE if the query is too far from it.
    known: float  # That object's closeness, or 0 if the store has no object features.
    close: int  # How many grasps are close enough to lend the query their attempts.


@compiled_in_place
def find_match(
    arrays: HistoryArrays,
    copies: Floats,
    neighbours: Ints,
    limits: Floats,
    grasps: Ints,
    closeness: Floats,
) -> Match:
    """Compare a query with its nearest stored grasps, and with its object's latest grasps.

    Args:
        arrays: The attempt history.
        copies: The query and its s - 1 symmetric copies, in tolerances, with shape (s, d).
        neighbours: The numbers of the k nearest grasps to each copy, with shape (s, k).
        limits: The familiarity limit along each coordinate, in tolerances, with shape (d,).
        grasps: Receives the close grasps. It needs room for s * (k + LATEST_GRASPS) of them.
        closeness: Receives how close each is: 1 for the same grasp of the same object.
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
    """Return the rows and weights of the matched grasps' latest attempts, newest first.

    A grasp that is only similar lends just a few, since no number of them makes it the same grasp.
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
    """Return whether an object has another label than the nearest one, and is clearly farther."""
    differs = labels_differ(one["label"], nearest["label"])
    return bool(differs and apart > 2 * nearest_apart + tuned.LOOK_ALIKE)


@compiled_in_place
def _closeness(apart: float, falloff: float) -> float:
    """Return 1 for a distance of up to one tolerance, and a Gaussian tail beyond that."""
    return math.exp(-((max(apart - 1, 0.0) / falloff) ** 2) / 2)


@compiled_in_place
def _list_once(grasps: Ints, closeness: Floats, count: int, number: int, close: float) -> int:
    """Add a grasp to a list if it is close and not yet listed, and return the list's new length."""
    if close < tuned.LEAST_CLOSENESS:
        return count
    for place in range(count):
        if grasps[place] == number:
            closeness[place] = max(closeness[place], close)
            return count
    grasps[count], closeness[count] = number, close
    return count + 1
