"""Tries, sorted into objects and into the distinct grasps of each.

Everything else works on distinct grasps, so a grasp that is repeated a million times neither
outvotes the others nor slows a query.
"""

import math

import numpy as np

from localfit_ros.arrays import Floats, Ints, Struct, Structs
from localfit_ros.compiled import compiled, compiled_in_place, compiled_without_gil
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.records import (
    FAMILY,
    GRASP,
    NONE,
    OBJECT,
    SUDDEN,
    TRY,
    UNNAMED,
    HistoryArrays,
    first_try_rate,
    slip_evidence,
)
from localfit_ros.grasp.query.space import GraspSpace, steps_apart
from localfit_ros.learn.growing import GrowingArray

_BUCKETS = 4096
# Only the newest are searched. A miss adds a duplicate entry, which the vote merges.
_OBJECTS_SEARCHED, _GRASPS_SEARCHED = 256, 1024
_CUSUM_THRESHOLD = 8.0  # Three slips in a row of a grasp that had held 98%.
_RECENCY = 0.9  # The forgetting factor of `recent_rate`, for each try.
_PROVEN_PRIOR = 16.0  # In tries.


class History:
    """Row i of `arrays.tries` is the i-th outcome added. Add them from oldest to newest."""

    def __init__(self, space: GraspSpace) -> None:
        self._space = space
        widths = [len(space.coordinate_names) - space.object_width] * 2 + [space.object_width]
        empty: list[Structs] = [np.empty(0, kind) for kind in (TRY, GRASP, OBJECT)]
        empty += [np.empty((0, width), np.float32) for width in widths]
        self._growing = [GrowingArray(rows) for rows in empty]
        self.arrays = HistoryArrays(*empty)
        self._buckets = np.full(_BUCKETS, NONE, dtype=np.int32)
        self.labels, self._numbers = [""], {"": UNNAMED}
        self._time, self._moment, self._held_at_once = math.nan, 0, 0

    def add(self, outcomes: Outcomes) -> None:
        """Give each outcome to the object and the grasp that it is the same as, or to new ones."""
        count = len(outcomes)
        known, grasps, objects = map(
            len, (self.arrays.tries, self.arrays.grasps, self.arrays.objects)
        )
        grown = HistoryArrays(*(array.resize(len(array.rows) + count) for array in self._growing))
        moments = self._moment + np.cumsum(np.diff(outcomes.time, prepend=self._time) != 0)
        grown.tries["moment"][known:], grown.tries["held"][known:] = moments, outcomes.held
        numbers = np.array([self._number(label) for label in outcomes.labels], dtype=int)
        steps = self._space.averaged(self._space.steps(outcomes.values))
        grasps, objects, self._held_at_once = _sort_tries(
            grown, self._buckets, steps, numbers, grasps, objects, self._held_at_once
        )
        sizes = known + count, grasps, objects, grasps, grasps, objects
        self.arrays = HistoryArrays(*map(GrowingArray.resize, self._growing, sizes))
        if count:
            self._time, self._moment = outcomes.time[-1], moments[-1]

    def steps(self, grasps: Ints | slice) -> Floats:
        """The coordinates of some grasps, each after its object's."""
        arrays = self.arrays
        objects = arrays.object_steps[arrays.grasps["object"][grasps]]
        return np.hstack([objects, arrays.grasp_steps[grasps]])

    def held_grasps(self, one: int, most: int) -> Ints:
        """The most recently tried of an object's grasps that have ever held."""
        return _held_grasps(self.arrays.grasps, self.arrays.objects["newest_grasp"][one], most)

    def _number(self, label: str) -> int:
        if label not in self._numbers:
            self._numbers[label] = len(self.labels)
            self.labels.append(label)
        return self._numbers[label]


@compiled_without_gil
def _sort_tries(
    arrays: HistoryArrays,
    buckets: Ints,
    steps: Floats,
    labels: Ints,
    grasps: int,
    objects: int,
    held_at_once: int,
) -> tuple[int, int, int]:
    """Fill in the last rows of `tries`, and return the three counts as they then stand."""
    width = arrays.object_steps.shape[1]
    for new, label in enumerate(labels):
        row = len(arrays.tries) - len(labels) + new
        owner = _place_object(arrays, buckets, steps[new, :width], label, objects)
        number = _place_grasp(arrays, owner, steps[new, width:], grasps)
        one, grasp, tried = arrays.objects[owner], arrays.grasps[number], arrays.tries[row]
        tried["expected"] = _expected(one, grasp, (held_at_once + 1) / (grasps + 2))
        objects += owner == objects
        if number == grasps:
            grasps, held_at_once = grasps + 1, held_at_once + tried["held"]
            one["grasps"] += 1
            one["held_at_once"] += tried["held"]
        if row == 0 or arrays.tries[row - 1]["moment"] != tried["moment"]:
            _watch_for_change(arrays.objects[one["family"]], tried, row)
        if tried["held"]:
            # Keep the example until a slip, or noise in the pose would make it drift.
            if not grasp["holds"] or not arrays.tries[grasp["newest_try"]]["held"]:
                grasp["example"] = row
                _copy(steps[new, width:], arrays.hold_steps[number])
            one["first_hold"] = row if one["first_hold"] == NONE else one["first_hold"]
        if _is_proven(grasp):
            one["repeats"] += 1
            one["repeat_holds"] += tried["held"]
        _count_try(arrays.tries, row, grasp, number)
    return grasps, objects, held_at_once


@compiled_in_place
def _watch_for_change(family: Struct, tried: Struct, row: int) -> None:
    if family["cusum"] == 0:
        family["cusum_since"] = row
    family["cusum"] = min(
        max(family["cusum"] + slip_evidence(tried, SUDDEN), 0.0), _CUSUM_THRESHOLD
    )
    if family["cusum"] == _CUSUM_THRESHOLD:
        family["changed"] = family["cusum_since"]


@compiled_in_place
def _is_proven(grasp: Struct) -> bool:
    return bool(2 * grasp["holds"] > grasp["tries"])


@compiled_in_place
def _expected(one: Struct, grasp: Struct, store_rate: float) -> float:
    """A grasp's hold rate over its whole record. A short one borrows from the object's others."""
    prior, weight = first_try_rate(one, store_rate), 1.0
    if _is_proven(grasp):
        prior, weight = (one["repeat_holds"] + 1) / (one["repeats"] + 2), _PROVEN_PRIOR
    return float((grasp["holds"] + weight * prior) / (grasp["tries"] + weight))


@compiled_in_place
def _place_object(
    arrays: HistoryArrays, buckets: Ints, view: Floats, label: int, unused: int
) -> int:
    """The nearest object within a step that has no other label, or else row `unused`."""
    objects, centres = arrays.objects, arrays.object_steps
    # The same object is within one bucket of its first coordinate. With none, the label tells.
    key = label if len(view) == 0 else 0 if math.isnan(view[0]) else math.floor(view[0] / FAMILY)
    found, nearest, home, before = unused, 1.0, key % _BUCKETS, NONE
    family, family_apart = unused, FAMILY
    for bucket in range(key - 1, key + 2) if len(view) else range(key, key + 1):
        number, previous = buckets[bucket % _BUCKETS], NONE
        for _ in range(_OBJECTS_SEARCHED):
            if number == NONE:
                break
            apart, name = steps_apart(view, centres[number], FAMILY), objects[number]["label"]
            if apart < FAMILY and (name == label or min(name, label) == UNNAMED):
                if apart < nearest:
                    found, nearest, home, before = number, apart, bucket % _BUCKETS, previous
                if apart < family_apart and objects[number]["family"] == number:
                    family, family_apart = number, apart
            number, previous = objects[number]["next"], number

    one = objects[found]
    if found == unused:
        one["label"], one["newest_grasp"], one["first_hold"] = label, NONE, NONE
        one["grasps"], one["held_at_once"], one["tries"] = 0, 0, 0
        one["repeats"], one["repeat_holds"], one["family"] = 0, 0, family
        one["cusum"], one["cusum_since"], one["changed"] = 0, 0, 0
        _copy(view, centres[found])
    elif before == NONE:
        buckets[home] = one["next"]
    else:
        objects[before]["next"] = one["next"]
    one["next"], buckets[key % _BUCKETS] = buckets[key % _BUCKETS], found
    one["label"] = max(one["label"], label)
    one["tries"] += 1
    for column, value in enumerate(view):
        if math.isnan(centres[found, column]):
            centres[found, column] = value
        elif not math.isnan(value):
            centres[found, column] += (value - centres[found, column]) / one["tries"]
    return found


@compiled_in_place
def _place_grasp(arrays: HistoryArrays, owner: int, steps: Floats, unused: int) -> int:
    """The object's nearest grasp within a step, or else row `unused`."""
    grasps, one = arrays.grasps, arrays.objects[owner]
    found, nearest, before = unused, 1.0, NONE
    number, previous = one["newest_grasp"], NONE
    for _ in range(_GRASPS_SEARCHED):
        if number == NONE or nearest == 0:
            break
        apart = steps_apart(steps, arrays.grasp_steps[number], nearest)
        if apart < nearest:
            found, nearest, before = number, apart, previous
        number, previous = grasps[number]["next"], number

    grasp = grasps[found]
    if found == unused:
        grasp["object"], grasp["newest_try"], grasp["newest_hold"] = owner, NONE, NONE
        grasp["holds"], grasp["tries"], grasp["recent_tries"], grasp["recent_rate"] = 0, 0, 0, 0
        _copy(steps, arrays.grasp_steps[found])
    elif before == NONE:
        return found
    else:
        grasps[before]["next"] = grasp["next"]
    grasp["next"], one["newest_grasp"] = one["newest_grasp"], found
    return found


@compiled_in_place
def _count_try(tries: Structs, row: int, grasp: Struct, number: int) -> None:
    tried, previous = tries[row], grasp["newest_try"]
    tried["grasp"], tried["previous"], grasp["newest_try"] = number, previous, row
    if previous != NONE and tries[previous]["moment"] != tried["moment"]:
        grasp["recent_tries"] = _RECENCY * min(grasp["recent_tries"], 1 / (1 - _RECENCY))
    grasp["recent_tries"] += 1
    grasp["recent_rate"] += (tried["held"] - grasp["recent_rate"]) / grasp["recent_tries"]
    grasp["tries"] += 1
    if tried["held"]:
        grasp["holds"] += 1
        grasp["newest_hold"] = row


@compiled_in_place
def _copy(source: Floats, target: Floats) -> None:
    for column, value in enumerate(source):
        target[column] = value


@compiled
def _held_grasps(grasps: Structs, number: int, most: int) -> Ints:
    found, count = np.empty(min(most, len(grasps)), dtype=np.int64), 0
    while number != NONE and count < len(found):
        found[count] = number
        count += grasps[number]["holds"] > 0
        number = grasps[number]["next"]
    return found[:count]
