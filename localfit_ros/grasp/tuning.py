"""The vote's one setting, and what `fit grasps` chose for it."""

from dataclasses import dataclass

from localfit_ros.learn.curve import TuningCurve

SETTING = "leaf size"
LEAF_SIZE = 2  # The fewest grasps that a split may leave on one side, unless tuned.


@dataclass(frozen=True)
class Tuning:
    """The chosen leaf size, and the evidence for it."""

    leaf_size: int
    curve: TuningCurve  # Brier score against the leaf size.
    count: int  # Outcomes in the store at the time.
