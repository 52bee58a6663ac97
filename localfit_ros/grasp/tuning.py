"""What `fit grasps` chose."""

from dataclasses import dataclass

from localfit_ros.grasp.forest import Rules
from localfit_ros.learn.curve import TuningCurve

SETTING = "leaf size"


@dataclass(frozen=True)
class Tuning:
    """The rules of the vote, and the evidence for them."""

    rules: Rules
    curve: TuningCurve  # Brier score against the leaf size.
    count: int  # Outcomes in the store at the time.
