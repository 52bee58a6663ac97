"""The settings of the vote, and what `fit grasps` chose."""

from dataclasses import dataclass

from localfit_ros.learn.curve import TuningCurve

SETTING = "leaf size"


@dataclass(frozen=True)
class Rules:
    """What `fit grasps` can choose."""

    leaf_size: int = 2  # The fewest grasps that a split may leave on one side.


@dataclass(frozen=True)
class Tuning:
    """The rules of the vote, and the evidence for them."""

    rules: Rules
    curve: TuningCurve  # Brier score against the leaf size.
    count: int  # Outcomes in the store at the time.
