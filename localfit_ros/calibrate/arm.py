"""The interface through which calibration drives an arm, so that its logic needs no ROS."""

from typing import Any, NamedTuple, Protocol

from localfit_ros.arrays import Floats
from localfit_ros.robot.trajectory import Trajectory


class Sample(NamedTuple):
    """The trajectory controller's measured and desired state in one control cycle.

    `stamp` is in seconds, and `reference` is the desired position. Each array has shape (joints,),
    in the controller's joint order and in SI units.
    """

    stamp: float
    position: Floats
    velocity: Floats
    command: Floats  # The effort that the controller commands.
    reference: Floats
    error: Floats  # The reference minus the position, wrapped for a continuous joint.


class Arm(Protocol):
    """Calibration's interface to an arm whose trajectory controller commands effort."""

    controller: str
    joints: tuple[str, ...]
    urdf: str
    parameters: dict[str, Any]  # The controller's ROS parameters.

    def clock(self) -> float:
        """Return the time in seconds, on a clock that keeps running if the arm stops publishing."""

    def latest(self) -> Sample:
        """Discard any queued controller states, and wait for a new one and return it."""

    def positions(self) -> dict[str, float]:
        """Return the position of every joint by name, including joints of other controllers."""

    def is_corrected(self) -> bool:
        """Return whether the friction node may be adding torque to the controller's command.

        The recorded command would not include that torque, so calibration must not run.
        """

    def start(self, goal: Trajectory, tolerance: Floats) -> None:
        """Send the trajectory `goal` to the controller, and return without waiting for the motion.

        The controller aborts the motion if a joint's position error exceeds its `tolerance`, which
        has shape (joints,) and is in rad or m.
        """

    def poll(self) -> list[Sample]:
        """Return the controller states received since the last call, waiting briefly if none."""

    def outcome(self) -> str | None:
        """Return the result of the trajectory that was last started.

        The result is None while the motion runs, an empty string if it succeeded, and otherwise the
        reason why it failed.
        """

    def cancel(self, hold: Floats | None) -> bool:
        """Stop the running trajectory, and return whether the controller confirmed the stop.

        `hold` gives the joint positions that the controller then uses as its setpoint, with shape
        (joints,). If `hold` is None, the measured pose becomes the setpoint, and the arm sags a
        little further under gravity.
        """
