"""Which stored grasps are a query's own grasp on its own object, and how nearly."""

import math
from typing import NamedTuple

from localfit_ros.arrays import Floats, Ints, Struct
from localfit_ros.compiled import compiled_in_place
from localfit_ros.grasp.query.history import FAMILY, NONE, UNNAMED, Tables
from localfit_ros.grasp.query.space import beyond_noise, steps_apart

LATEST_GRASPS = 6  # An object's, which a search would miss among many old ones that are nearer.

_OBJECT_WIDTH, _GRASP_WIDTH = 0.5, 1.5  # Steps over which closeness falls, beyond the first.
_FAR, _LEAST_CLOSENESS = 5.0, 0.03
_TELLABLE = 0.1  # Steps.
_LOOK_ALIKE = 0.1  # The closeness of a part that the query is clearly not.


class Surroundings(NamedTuple):
    """What a query has around it."""

    nearest: int  # Grasp.
    distance: float
    twin: int  # The symmetric copy of the query that is nearest to it.
    owner: int  # The nearest object.
    apart: float  # Steps to it.
    known: float  # Its closeness. Zero if the store has no features to tell objects by.
    changed: int  # The row at which it last changed, if it is this object.
    close: int  # How many grasps are.


@compiled_in_place
def look_around(
    tables: Tables, twins: Floats, neighbours: Ints, spread: Floats, near: Ints, closeness: Floats
) -> Surroundings:
    """Fill `near` and `closeness` from the neighbours of each symmetric copy of a query."""
    width = tables.object_steps.shape[1]
    view, owner, owner_apart = twins[0, :width], 0, math.inf
    for number in neighbours[0]:
        one = tables.grasps[number]["object"]
        apart = steps_apart(view, tables.object_steps[one], owner_apart)
        if apart < owner_apart:
            owner, owner_apart = one, apart

    nearest, least, nearest_twin, count = 0, math.inf, 0, 0
    found = neighbours.shape[1]
    for twin in range(len(twins)):
        latest = tables.objects[owner]["newest_grasp"]
        for place in range(found + LATEST_GRASPS):
            number = neighbours[twin, place] if place < found else latest
            if number == NONE:
                break
            latest = latest if place < found else tables.grasps[latest]["next"]
            one, asked = tables.grasps[number]["object"], twins[twin, width:]
            centre, steps = tables.object_steps[one], tables.grasp_steps[number]
            squared = beyond_noise(view, centre, spread[:width]) ** 2
            squared += beyond_noise(asked, steps, spread[width:]) ** 2
            if squared < least:
                nearest, least, nearest_twin = number, squared, twin
            apart = steps_apart(view, centre, _FAR)
            if apart <= _FAR:
                close = _bell(apart, _OBJECT_WIDTH)
                close *= _bell(steps_apart(asked, steps, _FAR), _GRASP_WIDTH)
                if is_look_alike(tables.objects[one], apart, tables.objects[owner], owner_apart):
                    close *= _LOOK_ALIKE
                count = _keep_closest(near, closeness, count, number, close)
    known = _bell(owner_apart, _OBJECT_WIDTH) if width else 0.0
    changed = tables.objects[tables.objects[owner]["family"]]["changed"] * (owner_apart <= FAMILY)
    distance = math.sqrt(least)
    return Surroundings(nearest, distance, nearest_twin, owner, owner_apart, known, changed, count)


@compiled_in_place
def is_look_alike(one: Struct, apart: float, nearest: Struct, nearest_apart: float) -> bool:
    """Whether an object has another label than the nearest, and is clearly farther."""
    named = min(one["label"], nearest["label"]) != UNNAMED
    return bool(
        named and one["label"] != nearest["label"] and apart > 2 * nearest_apart + _TELLABLE
    )


@compiled_in_place
def steps_from_a_hold(tables: Tables, steps: Floats, near: Ints) -> float:
    """How far a query is from the example of any `near` grasp, up to one step."""
    asked, nearest = steps[tables.object_steps.shape[1] :], 1.0
    for number in near:
        if tables.grasps[number]["holds"]:
            nearest = min(nearest, steps_apart(asked, tables.hold_steps[number], 1.0))
    return nearest


@compiled_in_place
def _bell(apart: float, width: float) -> float:
    """1 within a step, and then a bell curve."""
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
