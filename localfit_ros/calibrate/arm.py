"""The interface through which calibration drives an arm, so that its logic needs no ROS."""

from typing import Any, NamedTuple, Protocol

from localfit_ros.arrays import Floats
from localfit_ros.robot.trajectory import Trajectory


class Sample(NamedTuple):
    """One cycle of the controller. Each array is (joints,), in its order and in SI units."""

    stamp: float
    position: Floats
    velocity: Floats
    command: Floats  # The effort that the controller commands.
    reference: Floats
    error: Floats  # The reference less the position, wrapped for a continuous joint.


class Arm(Protocol):
    """An arm under a trajectory controller that commands effort."""

    controller: str
    joints: tuple[str, ...]
    urdf: str
    parameters: dict[str, Any]  # The controller's ROS parameters.

    def clock(self) -> float:
        """Return the time in seconds, on a clock that runs even if the arm is silent."""

    def latest(self) -> Sample:
        """Discard the samples that have queued up, and return a fresh one."""

    def positions(self) -> dict[str, float]:
        """Return the position of each of the robot's joints, including other controllers'."""

    def is_corrected(self) -> bool:
        """Return whether a correction may be adding torque that the command does not show."""

    def start(self, goal: Trajectory, tolerance: Floats) -> None:
        """Begin a motion, which the controller aborts if a joint's error exceeds `tolerance`."""

    def poll(self) -> list[Sample]:
        """Return the samples since the last call, after a brief wait if there are none."""

    def outcome(self) -> str | None:
        """Return None during a motion, and afterwards why it failed, or an empty text."""

    def cancel(self, hold: Floats | None) -> bool:
        """End the motion, and return whether the controller confirmed that.

        The controller then holds the reference `hold`. If that is None, it holds the measured
        pose, from which the arm sags a little further under gravity.
        """
