"""Groups recorded grasp attempts by object, and each object's attempts by distinct grasp.

A *part* is a physical item, and an *object* is one part in one resting pose. Attempts on an object
count as the same grasp if their poses, openings and grasp features are within a matching tolerance.
Queries work on distinct grasps, so a grasp that is repeated a million times neither outvotes the
others nor slows a query. Linked lists use row numbers, and end with NONE.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints, Structs
from localfit_ros.compiled import compiled, compiled_in_place, compiled_without_gil
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.query.space import GraspSpace, tolerances_apart
from localfit_ros.learn.growing import GrowingArray

NONE, UNLABELLED = -1, 0
_BUCKETS = 4096


class Attempt(NamedTuple):
    """The record of one grasp attempt: which grasp was attempted, when, and whether it held."""

    grasp: np.int32
    previous: np.int32  # The index of the same grasp's previous attempt.
    moment: np.int32  # Attempts with one timestamp share a moment, and have no order.
    expected: np.float32  # Its hold probability, had nothing ever changed. See drift.py.
    tally: np.float32  # Scratch space for ranking a query's neighbours. Zero between queries.
    held: np.bool_


class DistinctGrasp(NamedTuple):
    """The record of one grasp of one object, which sums up all the attempts that repeated it."""

    object: np.int32
    next: np.int32  # Links the object's grasps, the most recently attempted first.
    newest_attempt: np.int32
    newest_hold: np.int32
    example: np.int32  # The index of the successful attempt that recall returns.
    attempts: np.int32
    holds: np.int32
    recent_attempts: np.float32
    recent_rate: np.float32
    prior: np.float32  # Its hold probability as predicted from other objects alone.


class StoredObject(NamedTuple):
    """The record of one object: its label, its grasp statistics and any recent rise in failures.

    An object is one physical part in one resting pose, so a part can have several records.
    """

    label: np.int32
    part: np.int32  # The first object with its label or, with no label, of nearly its features.
    next: np.int32  # Links the objects in a bucket, the most recently seen first.
    newest_grasp: np.int32
    first_hold: np.int32
    attempts: np.int32
    grasps: np.int32
    first_holds: np.int32  # How many of its grasps held at their first attempt.
    first_priors: np.float32  # How many were predicted to hold at their first attempt.
    # The first object of a part keeps these three for the whole part.
    changed: np.int32  # The attempt at which the part's success rate last dropped suddenly, or 0.
    drift_start: np.int32  # The attempt at which its present drift began, or NONE.
    factor: np.float32  # Scales down its predicted success probabilities during a drift.


ATTEMPT, GRASP, OBJECT = (
    np.dtype(list(record.__annotations__.items()), align=True)
    for record in (Attempt, DistinctGrasp, StoredObject)
)


class HistoryArrays(NamedTuple):
    """The attempts, distinct grasps and objects of a `History`, as arrays that Numba can take.

    The first three arrays hold `Attempt`, `DistinctGrasp` and `StoredObject` records. The other two
    hold each grasp's and each object's features in tolerances, that is, scaled so that a distance
    of 1 is the matching tolerance.
    """

    attempts: Structs
    grasps: Structs
    objects: Structs
    grasp_coordinates: Floats  # Of each grasp's first attempt, in tolerances.
    object_coordinates: Floats  # The mean of each object's measured features, in tolerances.


class History:
    """Groups grasp attempts into objects and distinct grasps, as the attempts are added.

    Row i of `arrays.attempts` is the i-th attempt that was added.
    """

    def __init__(self, space: GraspSpace) -> None:
        self._space = space
        widths = len(space.names) - space.object_width, space.object_width
        empty: list[Structs] = [np.empty(0, kind) for kind in (ATTEMPT, GRASP, OBJECT)]
        empty += [np.empty((0, width), np.float32) for width in widths]
        self._growing, self.arrays = list(map(GrowingArray, empty)), HistoryArrays(*empty)
        self._buckets = np.full(_BUCKETS, NONE, dtype=np.int32)
        self.label_names, self._label_numbers = [""], {"": UNLABELLED}
        self._label_parts = GrowingArray(np.array([NONE]))
        self._time, self._moment = math.nan, 0

    def add(self, outcomes: Outcomes) -> None:
        """Append attempts, and assign each to a matching object and grasp, or to new ones.

        `outcomes` must be ordered from oldest to newest.
        """
        first, grasps, objects = map(len, self.arrays[:3])
        grown = HistoryArrays(*(one.resize(len(one.rows) + len(outcomes)) for one in self._growing))
        moments = self._moment + np.cumsum(np.diff(outcomes.time, prepend=self._time) != 0)
        grown.attempts[first:] = 0
        grown.attempts["moment"][first:], grown.attempts["held"][first:] = moments, outcomes.held
        labels = np.array([self._label_number(label) for label in outcomes.labels], dtype=int)
        self._label_parts.extend(np.full(len(self.label_names) - len(self._label_parts.rows), NONE))
        coordinates = self._space.with_averages(self._space.coordinates(outcomes.values))
        lists = self._buckets, self._label_parts.rows
        grasps, objects = _sort_attempts(grown, *lists, coordinates, labels, grasps, objects)
        sizes = len(grown.attempts), grasps, objects, grasps, objects
        self.arrays = HistoryArrays(*map(GrowingArray.resize, self._growing, sizes))
        if len(outcomes):
            self._time, self._moment = outcomes.time[-1], moments[-1]

    def coordinates(self, grasps: Ints | slice) -> Floats:
        """Return a feature vector for each of the stored grasps at the indices `grasps`.

        Each vector has the features of the grasp's object, followed by the grasp's own features,
        opening and any pose. All are scaled so that a distance of 1 is the matching tolerance.
        """
        objects = self.arrays.object_coordinates[self.arrays.grasps["object"][grasps]]
        return np.hstack([objects, self.arrays.grasp_coordinates[grasps]])

    def parts(self, rows: Ints | slice = slice(None)) -> Ints:
        """Return which physical part each attempt was made on, given the attempts' indices.

        A part has a record in `arrays.objects` for each of its resting poses, and is identified by
        the index of the first of those records.
        """
        attempts, grasps, objects = self.arrays[:3]
        return np.asarray(objects["part"][grasps["object"][attempts["grasp"][rows]]])

    def _label_number(self, label: str) -> int:
        if self._label_numbers.setdefault(label, len(self.label_names)) == len(self.label_names):
            self.label_names.append(label)
        return self._label_numbers[label]


@compiled_without_gil
def _sort_attempts(
    arrays: HistoryArrays,
    buckets: Ints,
    label_parts: Ints,
    coordinates: Floats,
    labels: Ints,
    grasps: int,
    objects: int,
) -> tuple[int, int]:
    """Assign each of n new attempts to a stored object and grasp, creating those where needed.

    Args:
        arrays: The history, which is updated in place. The new attempts are its last n, and its
            other arrays have room for n more rows.
        buckets: The hash table of objects, with the first object in each bucket's linked list.
        label_parts: For each label number, the index of the first object that had the label, or
            NONE. It is updated too.
        coordinates: The attempts' object and grasp features, scaled so that a distance of 1 is the
            matching tolerance. The shape is (n, d).
        labels: A number that stands for each attempt's object label, with shape (n,).
        grasps: The number of distinct grasps so far.
        objects: The number of objects so far.

    Returns:
        The new numbers of distinct grasps and of objects.
    """
    width = arrays.object_coordinates.shape[1]
    for new, label in enumerate(labels):
        owner = _place_object(arrays, buckets, coordinates[new, :width], label, objects)
        number = _place_grasp(arrays, owner, coordinates[new, width:], grasps)
        objects, grasps = max(objects, owner + 1), max(grasps, number + 1)
        if label != UNLABELLED:
            label_parts[label] = owner if label_parts[label] == NONE else label_parts[label]
            arrays.objects[owner]["label"] = label
            arrays.objects[owner]["part"] = label_parts[label]
        _link_attempt(arrays, len(arrays.attempts) - len(labels) + new, number)
    return grasps, objects


@compiled_in_place
def _place_object(arrays: HistoryArrays, buckets: Ints, view: Floats, label: int, new: int) -> int:
    """Return the index of the stored object that an attempt was made on, creating it if needed.

    The object's attempt count and mean features are updated.

    Args:
        arrays: The history, which is updated in place.
        buckets: The hash table of objects, with the first object in each bucket's linked list.
        view: The object features that were measured in the attempt, scaled so that a distance of 1
            is the matching tolerance.
        label: A number that stands for the attempt's object label. An object with a different label
            never matches.
        new: The index to give a new object, if no stored object is within that tolerance.
    """
    objects, centres = arrays.objects, arrays.object_coordinates
    # A close object is within one bucket of the first coordinate. With none, only labels count.
    key = 3 * label if len(view) == 0 else 0 if math.isnan(view[0]) else view[0] // tuned.SAME_PART
    keys, most = (int(key) - 1, int(key), int(key) + 1), tuned.MOST_SEARCHED
    links, labels = objects["next"], objects["label"]
    found, apart = _find(buckets, keys, most, links, labels, label, centres, view)
    if apart >= 1:
        part = NONE if found == NONE else objects[found]["part"]
        same_part = part != NONE and tolerances_apart(view, centres[part]) < tuned.SAME_PART
        found, one, bucket = new, objects[new], int(key) % _BUCKETS
        one["label"], one["part"], one["attempts"] = label, part if same_part else new, 0
        one["newest_grasp"] = one["first_hold"] = one["drift_start"] = NONE
        one["grasps"] = one["first_holds"] = one["first_priors"] = one["changed"] = 0
        one["next"], buckets[bucket], one["factor"] = buckets[bucket], new, 1
        centres[new] = np.nan
    objects[found]["attempts"] += 1
    for column, value in enumerate(view):
        if math.isnan(centres[found, column]):
            centres[found, column] = value
        elif not math.isnan(value):
            centres[found, column] += (value - centres[found, column]) / objects[found]["attempts"]
    return found


@compiled_in_place
def _place_grasp(arrays: HistoryArrays, owner: int, asked: Floats, new: int) -> int:
    """Return the index of the stored grasp that an attempt repeats, creating it if needed.

    Args:
        arrays: The history, which is updated in place.
        owner: The index of the object that the attempt was made on.
        asked: The attempted grasp's features, opening and any pose, scaled so that a distance of 1
            is the matching tolerance.
        new: The index to give a new grasp, if none of the object's grasps is within that tolerance.
    """
    grasps, centres, heads = arrays.grasps, arrays.grasp_coordinates, arrays.objects["newest_grasp"]
    # The list is in order of last use, so this finds the grasp of any recent attempt.
    most, links = tuned.RECENT_ATTEMPTS, grasps["next"]
    found, apart = _find(heads, (owner,), most, links, grasps["object"], owner, centres, asked)
    if apart < 1:
        return found
    grasp = grasps[new]
    grasp["object"], grasp["next"], heads[owner] = owner, heads[owner], new
    grasp["newest_attempt"] = grasp["newest_hold"] = NONE
    grasp["holds"] = grasp["attempts"] = grasp["recent_attempts"] = grasp["recent_rate"] = 0
    for column, value in enumerate(asked):
        centres[new, column] = value
    return new


@compiled_in_place
def _find(
    heads: Ints,
    keys: tuple[int, ...],
    most: int,
    links: Ints,
    labels: Ints,
    label: int,
    centres: Floats,
    asked: Floats,
) -> tuple[int, float]:
    """Search some linked lists of objects or grasps for the item that is nearest to a query.

    Only the first `most` items of each list are searched, and an item that matches moves to
    the front. Missing a match is harmless: it creates a duplicate item, and predictions pool the
    attempts of both.

    Args:
        heads: The index of the first item in each list.
        keys: Which lists to search, as indices into `heads` that wrap around.
        most: How many items of each list to search.
        links: The index of the item that follows each item.
        labels: Each item's label number.
        label: The query's label number. Items with a conflicting label are skipped.
        centres: Each item's features, scaled so that a distance of 1 is the matching tolerance.
        asked: The query's features, on the same scale.

    Returns:
        The item's index and its distance on that scale. The index is NONE if no item is nearer than
        SAME_PART.
    """
    found, nearest, home, before = NONE, tuned.SAME_PART, 0, NONE
    for key in keys:
        number, previous = heads[key % len(heads)], NONE
        for _ in range(most):
            if number == NONE or nearest == 0:
                break
            apart = tolerances_apart(asked, centres[number], nearest)
            if apart < nearest and not labels_differ(labels[number], label):
                found, nearest, home, before = number, apart, key % len(heads), previous
            number, previous = links[number], number
    if nearest < 1 and before != NONE:
        links[before], links[found], heads[home] = links[found], heads[home], found
    return found, nearest


@compiled_in_place
def labels_differ(one: int, other: int) -> bool:
    """Return whether two objects both have labels, and those labels are different.

    The arguments are label numbers. An unlabelled object may be any part, so it never conflicts.
    """
    return one != other and min(one, other) != UNLABELLED


@compiled_in_place
def _link_attempt(arrays: HistoryArrays, row: int, number: int) -> None:
    """Add an attempt to its grasp's linked list, and update the grasp's recent success rate.

    `row` is the attempt's index, and `number` is the grasp's. A successful attempt is also noted as
    the grasp's newest success. It may become the object's first success too, and the example of the
    grasp that `recall` returns.
    """
    attempt, grasp = arrays.attempts[row], arrays.grasps[number]
    one, previous = arrays.objects[grasp["object"]], grasp["newest_attempt"]
    attempt["grasp"], attempt["previous"], grasp["newest_attempt"] = number, previous, row
    if previous != NONE and arrays.attempts[previous]["moment"] != attempt["moment"]:
        grasp["recent_attempts"] = min(grasp["recent_attempts"], tuned.RECENT_MEMORY - 1)
    grasp["recent_attempts"] += 1
    grasp["recent_rate"] += (attempt["held"] - grasp["recent_rate"]) / grasp["recent_attempts"]
    if attempt["held"]:
        # The example changes only after a slip, or noise in the pose would make it wander.
        if previous == NONE or not arrays.attempts[previous]["held"]:
            grasp["example"] = row
        grasp["newest_hold"] = row
        one["first_hold"] = row if one["first_hold"] == NONE else one["first_hold"]


@compiled
def held_grasps(objects: Structs, grasps: Structs, owners: Ints, most: int) -> Ints:
    """Return the indices of the grasps that have succeeded at least once on some stored objects.

    Args:
        objects: All the `StoredObject` records.
        grasps: All the `DistinctGrasp` records.
        owners: The indices of the objects to search.
        most: The most grasps to return for each object. The most recently attempted come first.
    """
    found: list[int] = []
    for owner in owners:
        number, end = objects[owner]["newest_grasp"], len(found) + most
        while number != NONE and len(found) < end:
            if grasps[number]["holds"]:
                found.append(number)
            number = grasps[number]["next"]
    return np.array(found)
