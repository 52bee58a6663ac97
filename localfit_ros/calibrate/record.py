"""Running the planned motions on the arm, with safety checks in every cycle, and recording them."""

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
# The controller's own limit on the error, as a multiple of ours. It therefore aborts a goal only if
# this program has died or hung.
_CONTROLLERS_MARGIN = 1.25


class _Stop(Exception):  # noqa: N818
    """A run must end early, for the reason in the message."""


def record_runs(
    arm: Arm, plan: Plan, folder: Path, progress: Callable[[str], Progress]
) -> dict[str, JointLog]:
    """Run each motion of the plan, write it to a bag in `folder`, and return the logs by name.

    The logs' effort is the controller's command. If a run must stop, the motion is cancelled and
    its bag is still written before the error is raised.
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
    """One motion of the arm, with the samples so far and, in `ending`, how it was cancelled."""

    def __init__(self, arm: Arm, plan: Plan, signals: Sequence[int]) -> None:
        self._arm, self._plan, self._signals = arm, plan, signals
        self._heard = math.nan
        self.samples: list[Sample] = []
        self.ending = ""

    def execute(self, name: str, progress: Progress) -> None:
        """Run the plan's motion of this name, and cancel it if anything goes wrong."""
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
        """Return a reference that keeps the arm in place without pressing on an obstacle."""
        if not self.samples or self._arm.clock() - self._heard > _FRESH:
            return None
        last, plan = self.samples[-1], self._plan
        error = np.where(abs(last.error) <= plan.max_error, last.error, plan.rest.error)
        reference = last.reference - last.error + error
        return reference if np.isfinite(reference).all() else None

    def _follow(self, duration: float, progress: Progress) -> None:
        """Record and check samples until the controller reports that the motion has ended."""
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
        """Record the new samples, and stop if the error is too large or none has come."""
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
    """Return the positions of other controllers' joints that change the load, such as a torso."""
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
    """Return the samples as a log, in which the `others` joints stand still and have no effort."""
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
