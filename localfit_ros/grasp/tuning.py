"""What `fit grasps` chose."""

from dataclasses import dataclass

from localfit_ros.grasp.vote import Rules
from localfit_ros.learn.curve import TuningCurve


@dataclass(frozen=True)
class Tuning:
    """The rules of the vote, and the evidence for them."""

    rules: Rules
    metric_name: str
    curve: TuningCurve  # Brier score against k.
    count: int  # Outcomes in the store at the time.
