"""The stored grasps that are the same as a query, or nearly, and so make up its record."""

import math
from typing import NamedTuple

from localfit_ros.arrays import Floats, Ints, Struct
from localfit_ros.compiled import compiled_in_place
from localfit_ros.grasp.query.records import FAMILY, NONE, UNNAMED, HistoryArrays
from localfit_ros.grasp.query.space import distance_beyond_noise, steps_apart

LATEST_GRASPS = 6  # An object's, which a search would miss among many old ones that are nearer.

_OBJECT_WIDTH, _GRASP_WIDTH = 0.5, 1.5  # Steps over which closeness falls, beyond the first.
_FAR, _LEAST_CLOSENESS = 5.0, 0.03
_DISTINGUISHABLE = 0.1  # Steps.
_LOOK_ALIKE = 0.1  # The closeness of a part that the query is clearly not.


class Neighbourhood(NamedTuple):
    """The stored object and grasps that are nearest to a query."""

    nearest: int  # The number of the nearest grasp.
    distance: float
    copy: int  # The symmetric copy of the query that is nearest to it.
    owner: int  # The nearest object.
    apart: float  # Steps to it.
    known: float  # Its closeness. Zero if the store has no features to tell objects by.
    changed: int  # The row at which it last changed, if it is this object.
    close: int  # How many grasps are close.


@compiled_in_place
def find_neighbourhood(
    arrays: HistoryArrays,
    copies: Floats,
    neighbours: Ints,
    spread: Floats,
    near: Ints,
    closeness: Floats,
) -> Neighbourhood:
    """Fill `near` and `closeness` from the neighbours of each symmetric copy of a query."""
    width = arrays.object_steps.shape[1]
    view, owner, owner_apart = copies[0, :width], 0, math.inf
    for number in neighbours[0]:
        one = arrays.grasps[number]["object"]
        apart = steps_apart(view, arrays.object_steps[one], owner_apart)
        if apart < owner_apart:
            owner, owner_apart = one, apart

    nearest, least, nearest_copy, count = 0, math.inf, 0, 0
    found = neighbours.shape[1]
    for copy in range(len(copies)):
        latest = arrays.objects[owner]["newest_grasp"]
        for place in range(found + LATEST_GRASPS):
            number = neighbours[copy, place] if place < found else latest
            if number == NONE:
                break
            latest = latest if place < found else arrays.grasps[latest]["next"]
            one, asked = arrays.grasps[number]["object"], copies[copy, width:]
            centre, steps = arrays.object_steps[one], arrays.grasp_steps[number]
            squared = distance_beyond_noise(view, centre, spread[:width]) ** 2
            squared += distance_beyond_noise(asked, steps, spread[width:]) ** 2
            if squared < least:
                nearest, least, nearest_copy = number, squared, copy
            apart = steps_apart(view, centre, _FAR)
            if apart <= _FAR:
                close = _closeness(apart, _OBJECT_WIDTH)
                close *= _closeness(steps_apart(asked, steps, _FAR), _GRASP_WIDTH)
                if is_look_alike(arrays.objects[one], apart, arrays.objects[owner], owner_apart):
                    close *= _LOOK_ALIKE
                count = _keep_closest(near, closeness, count, number, close)
    known = _closeness(owner_apart, _OBJECT_WIDTH) if width else 0.0
    changed = arrays.objects[arrays.objects[owner]["family"]]["changed"] * (owner_apart <= FAMILY)
    distance = math.sqrt(least)
    return Neighbourhood(nearest, distance, nearest_copy, owner, owner_apart, known, changed, count)


@compiled_in_place
def is_look_alike(one: Struct, apart: float, nearest: Struct, nearest_apart: float) -> bool:
    """Whether an object has another label than the nearest, and is clearly farther."""
    named = min(one["label"], nearest["label"]) != UNNAMED
    return bool(
        named and one["label"] != nearest["label"] and apart > 2 * nearest_apart + _DISTINGUISHABLE
    )


@compiled_in_place
def steps_from_a_hold(arrays: HistoryArrays, steps: Floats, near: Ints) -> float:
    """How far a query is from the example of any `near` grasp, up to one step."""
    asked, nearest = steps[arrays.object_steps.shape[1] :], 1.0
    for number in near:
        if arrays.grasps[number]["holds"]:
            nearest = min(nearest, steps_apart(asked, arrays.hold_steps[number], 1.0))
    return nearest


@compiled_in_place
def _closeness(apart: float, width: float) -> float:
    """1 within a step, and then falling as a Gaussian."""
    return math.exp(-0.5 * (max(apart - 1, 0.0) / width) ** 2)


@compiled_in_place
def _keep_closest(near: Ints, closeness: Floats, count: int, number: int, close: float) -> int:
    """List a grasp once, however many of the query's copies it is close to."""
    for place in range(count):
        if near[place] == number:
            closeness[place] = max(closeness[place], close)
            return count
    near[count], closeness[count] = number, close
    return count + (close >= _LEAST_CLOSENESS)
