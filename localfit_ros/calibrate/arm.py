"""What calibration needs of an arm."""

from typing import Any, NamedTuple, Protocol

from localfit_ros.arrays import Floats
from localfit_ros.robot.trajectory import Trajectory


class Sample(NamedTuple):
    """One cycle of the controller. Arrays are in the order of its joints."""

    stamp: float
    position: Floats
    velocity: Floats
    command: Floats  # Its effort.
    reference: Floats
    error: Floats  # The reference less the position, the short way round.


class Arm(Protocol):
    """An arm under a trajectory controller that commands effort."""

    controller: str
    joints: tuple[str, ...]
    urdf: str
    parameters: dict[str, Any]  # The controller's.

    def clock(self) -> float:
        """Seconds that pass even if the arm is silent."""

    def latest(self) -> Sample:
        """The next sample."""

    def positions(self) -> dict[str, float]:
        """Of all the robot's joints that report one."""

    def is_corrected(self) -> bool:
        """Whether torque may be added that the controller's command leaves out."""

    def start(self, goal: Trajectory, tolerance: Floats) -> None:
        """Begin a motion, which the controller itself ends at this tracking error."""

    def poll(self) -> list[Sample]:
        """The samples since the last call, after a brief wait if there are none."""

    def outcome(self) -> str | None:
        """None while the motion goes on. Then why it failed, or an empty string."""

    def cancel(self, hold: Floats | None) -> bool:
        """End the motion, and then `hold` this reference. False if that was not confirmed.

        With none the controller holds the measured pose, from which the arm sags again.
        """
