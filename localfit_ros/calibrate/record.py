"""Running and recording the calibration trajectories, with safety checks in every control cycle."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats, Progress
from localfit_ros.calibrate.arm import Arm, Sample
from localfit_ros.calibrate.plan import Plan
from localfit_ros.errors import LocalfitError
from localfit_ros.logs import JointLog, write_bag
from localfit_ros.robot.arm_joints import is_finger
from localfit_ros.signals import deferred_signals
from localfit_ros.urdf import moving_joints

CORRECTED = (
    "A correction is being added, which the controller's command leaves out. Switch it off with "
    "friction_correction/enable, or stop that node. The arm may sag when you do."
)

_FRESH = 0.1  # Seconds for which a sample still shows where the arm is.
_SILENCE = 0.5  # Seconds without a sample, after which the motion is cancelled.
_LATE, _EARLY = 3, 1.0  # Seconds by which a run may end late or early.
_SAME_POSE = 1e-4  # rad
# The controller's tracking error limit, as a multiple of this program's limit. The controller
# therefore aborts a goal only if this program has died or hung.
_CONTROLLERS_MARGIN = 1.25


class _Stop(Exception):  # noqa: N818
    """Raised to abort a calibration motion. The message gives the reason, for the user."""


def record_runs(
    arm: Arm, plan: Plan, folder: Path, progress: Callable[[str], Progress]
) -> dict[str, JointLog]:
    """Run each planned calibration motion on the arm, and write each to a bag in `folder`.

    If a safety check fails or the user interrupts, the motion is cancelled and its bag is still
    written before LocalfitError is raised. `progress` takes a label and returns a progress bar that
    wraps a loop.

    Returns:
        Each motion's joint log, by the motion's name. The logged effort is the controller's
        command.
    """
    logs: dict[str, JointLog] = {}
    with deferred_signals() as signals:  # Not even a second Ctrl-C may lose a bag.
        for number, name in enumerate(plan.runs, 1):
            run, others = _Run(arm, plan, signals), _other_joints(arm)
            try:
                run.execute(name, progress(f"Moving: {name}, {number} of {len(plan.runs)}"))
            except _Stop as stop:
                kept = f" What was recorded is in {folder}." if logs or run.samples else ""
                raise LocalfitError(f"{stop}{run.ending}{kept}") from None
            finally:
                if run.samples:
                    logs[name] = _log(f"{name}_bag", arm.joints, run.samples, others)
                    write_bag(folder / logs[name].source, logs[name])
    return logs


class _Run:
    """Executes and records one calibration motion, and cancels it if a safety check fails.

    Attributes:
        samples: The controller states that have been recorded so far.
        ending: If the motion was cancelled, a sentence that tells the user whether the controller
            confirmed the cancellation. Otherwise an empty string.
    """

    def __init__(self, arm: Arm, plan: Plan, signals: Sequence[int]) -> None:
        self._arm, self._plan, self._signals = arm, plan, signals
        self._heard = math.nan
        self.samples: list[Sample] = []
        self.ending = ""

    def execute(self, name: str, progress: Progress) -> None:
        """Run and record the calibration motion called `name`, and cancel it on any error."""
        arm, goal = self._arm, self._plan.runs[name]
        # The goal's first point is at time zero, so from anywhere else it would be a jump.
        if not abs(arm.latest().reference - goal.position[0]).max() < _SAME_POSE:
            raise _Stop("The arm has been moved since the motion was planned.")
        self._check_conditions()
        try:
            arm.start(goal, _CONTROLLERS_MARGIN * self._plan.max_error)
            self._follow(float(goal.time[-1]), progress)
        finally:
            if arm.outcome() is None:
                unconfirmed = " The controller did NOT confirm the cancel: use the stop button."
                confirmed = arm.cancel(self._reference_to_hold())
                self.ending = " The motion was cancelled." if confirmed else unconfirmed

    def _reference_to_hold(self) -> Floats | None:
        """Return the joint setpoints that should hold the arm still after a cancelled motion.

        A joint within its tracking error limit keeps its last setpoint. Any other joint may have
        hit an obstacle, so its setpoint becomes its measured position plus the tracking error that
        it had at rest, which stops it pushing. The result is None if there is no recent, finite
        controller state.
        """
        if not self.samples or self._arm.clock() - self._heard > _FRESH:
            return None
        last, plan = self.samples[-1], self._plan
        error = np.where(abs(last.error) <= plan.max_error, last.error, plan.rest.error)
        reference = last.reference - last.error + error
        return reference if np.isfinite(reference).all() else None

    def _follow(self, duration: float, progress: Progress) -> None:
        """Record the controller's states and run the safety checks until the motion ends.

        Raises:
            _Stop: A check failed, or the motion failed or did not last about `duration` seconds.
        """
        self._heard = self._arm.clock()
        for second in progress(range(1, math.ceil(duration) + _LATE)):
            while self._elapsed() < second:
                self._take_samples()
                self._check_conditions()
                if (failure := self._arm.outcome()) is None:
                    continue
                if failure or self._elapsed() < duration - _EARLY:
                    cause = failure or "another motion took its place"
                    raise _Stop(f"{self._arm.controller} ended the motion: {cause}.")
                return
        raise _Stop(f"{self._arm.controller} did not finish the motion in its time.")

    def _elapsed(self) -> float:
        return self.samples[-1].stamp - self.samples[0].stamp if self.samples else 0.0

    def _check_conditions(self) -> None:
        if self._signals:
            raise _Stop("Interrupted.")
        if self._arm.is_corrected():
            raise _Stop(CORRECTED)

    def _take_samples(self) -> None:
        """Append the controller states that have arrived since the last call to `self.samples`.

        Raises:
            _Stop: A joint's tracking error is over its limit, or the controller stopped publishing.
        """
        arm, limits = self._arm, self._plan.max_error
        for sample in arm.poll():
            if self.samples and sample.stamp <= self.samples[-1].stamp:
                continue  # A hung driver repeats its stamp.
            self.samples.append(sample)
            self._heard = arm.clock()
            if not (within := abs(sample.error) <= limits).all():
                joint = int(within.argmin())
                raise _Stop(
                    f"{arm.joints[joint]} was {abs(sample.error[joint]):.3f} from its reference, "
                    f"and the limit is {limits[joint]:.3f}. If nothing was in its way, raise the "
                    "controller's gains or --max-error."
                )
        if arm.clock() - self._heard > _SILENCE:
            raise _Stop(f"{arm.controller} fell silent.")


def _other_joints(arm: Arm) -> dict[str, float]:
    """Return the positions of joints that the arm's controller lacks but that affect its load.

    These joints either carry the arm, as a torso does, or are carried by it. Gripper fingers and
    mimic joints are left out.
    """
    known = moving_joints(arm.urdf)
    carriers = {name for joint in arm.joints for name in known[joint].ancestors}
    return {
        name: position
        for name, position in arm.positions().items()
        if name in known and name not in arm.joints
        if name in carriers or set(known[name].ancestors) & set(arm.joints)
        if not (known[name].mimics or is_finger(known, name))
    }


def _log(
    source: str, joints: Sequence[str], samples: Sequence[Sample], others: Mapping[str, float]
) -> JointLog:
    """Convert recorded controller states to a JointLog called `source`, with commands as effort.

    `joints` names the controller's joints. `others` gives the positions of further joints, which
    are logged as stationary and with NaN effort.
    """
    time, position, velocity, command, _, _ = map(np.array, zip(*samples, strict=True))
    still = np.zeros((len(time), len(others)))
    log = JointLog.of(
        source,
        [*joints, *others],
        time,
        np.hstack([position, still + list(others.values())]),
        velocity=np.hstack([velocity, still]),
        effort=np.hstack([command, still * np.nan]),
    )
    return replace(log, effort_is_command=True)
