"""What is kept in memory of each try, distinct grasp and object.

Lists are linked by row numbers, and end with NONE.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Struct, Structs
from localfit_ros.compiled import compiled_in_place

NONE = -1
UNNAMED = 0
FAMILY = 2.0  # Steps within which two objects may be one, badly measured. They form a family.
SUDDEN = 32.0  # The odds ratio of a slip that the CUSUM test for a sudden change looks for.

TRY = np.dtype(
    [
        ("grasp", "i4"),
        ("previous", "i4"),  # The try of this grasp before it.
        ("moment", "i4"),  # Tries with one timestamp share a moment, and have no order.
        ("expected", "f4"),  # The hold rate that the whole record before it gave.
        ("held", "?"),
    ],
    align=True,
)
GRASP = np.dtype(
    [
        ("object", "i4"),
        ("next", "i4"),  # The object's grasps, the most recently tried first.
        ("newest_try", "i4"),
        ("newest_hold", "i4"),
        ("example", "i4"),  # The hold that recall offers. It changes only after a slip.
        ("holds", "i4"),
        ("tries", "i4"),
        ("recent_tries", "f4"),
        ("recent_rate", "f4"),
    ]
)
OBJECT = np.dtype(
    [
        ("label", "i4"),
        ("family", "i4"),  # The number of the first object of its family.
        ("next", "i4"),  # A bucket's objects, the most recently seen first.
        ("newest_grasp", "i4"),
        ("grasps", "i4"),
        ("held_at_once", "i4"),  # Grasps that held when first tried.
        ("first_hold", "i4"),
        ("tries", "i4"),
        ("repeats", "i4"),  # Tries of grasps that had mostly held until then.
        ("repeat_holds", "i4"),
        # These three are kept for a whole family, by its first object.
        ("cusum", "f4"),  # Evidence that it has changed.
        ("cusum_since", "i4"),
        ("changed", "i4"),  # Tries before this row were of the part as it used to be.
    ]
)

_OBJECT_PRIOR = 4.0  # In tries.


class HistoryArrays(NamedTuple):
    """A history's arrays, for compiled code."""

    tries: Structs
    grasps: Structs
    objects: Structs
    grasp_steps: Floats  # Of each grasp's first try.
    hold_steps: Floats  # Of its example.
    object_steps: Floats  # The mean of each object's views.


@compiled_in_place
def first_try_rate(one: Struct, store_rate: float) -> float:
    """How often a grasp that is new to this object holds."""
    return float(
        (one["held_at_once"] + _OBJECT_PRIOR * store_rate) / (one["grasps"] + _OBJECT_PRIOR)
    )


@compiled_in_place
def slip_evidence(tried: Struct, worse: float) -> float:
    """The log likelihood ratio of a try, for odds of a slip that are `worse` times the expected."""
    return math.log((1.0 if tried["held"] else worse) / (worse - (worse - 1) * tried["expected"]))
