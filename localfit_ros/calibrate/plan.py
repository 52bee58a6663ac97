"""The motions of a calibration: around the pose that the arm holds, from small and slow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.calibrate.arm import Arm, Sample
from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.identification.design import informative_excitation
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.named import listed
from localfit_ros.report.verdicts import Verdict
from localfit_ros.robot.arm_joints import UrdfJoints, is_finger, joints_to_excite
from localfit_ros.robot.excitation import scale
from localfit_ros.robot.goal import excitation_goal
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.urdf import moving_joints

TRIAL, CHECK = "trial", "check"  # Neither is fitted.

# Each run's share of the range and speed, and of the time.
_RUNS = {
    TRIAL: (0.25, 0.1),
    "run1": (0.6, 0.2),
    "run2": (1, 0.25),
    "run3": (1, 0.25),
    CHECK: (1, 0.2),
}
_SHORTEST, _LONGEST = 50.0, 3600.0
_WARNING = (
    "The motion knows nothing of obstacles, or of the arm itself. Clear the space, empty the "
    "gripper, and keep a hand on the stop button. Ctrl-C stops the arm."
)


@dataclass(frozen=True)
class Bounds:
    """What the user allows. For a sliding joint, a radian is 0.2 m."""

    reach: float
    speed: float
    duration: float
    max_error: float
    joints: Sequence[str] = ()  # Those to move. Empty means all of the controller's but fingers.


class Plan(NamedTuple):
    """Every run starts and ends at the reference of `rest`."""

    runs: dict[str, Trajectory]
    moved: tuple[str, ...]
    rest: Sample
    max_error: Floats

    def describe(self, urdf: str) -> Verdict:
        """Where each joint will go, and how fast."""
        known, (first, *_) = moving_joints(urdf), self.runs.values()
        places = np.vstack([run.position for run in self.runs.values()]) - self.rest.error
        speeds = np.vstack([run.sample(run.time, 1) for run in self.runs.values()])
        table = [["joint", "unit", "now", "from", "to", "top speed, per s", "stops at an error of"]]
        for column, name in enumerate(first.joints):
            figures = (
                self.rest.position[column],
                places[:, column].min(),
                places[:, column].max(),
                abs(speeds[:, column]).max(),
                self.max_error[column],
            )
            table.append([name, "m" if known[name].sliding else "rad"])
            table[-1] += [f"{figure:.3f}" for figure in figures]
        seconds = sum(run.time[-1] for run in self.runs.values())
        trial = (
            f"The first run has {_RUNS[TRIAL][0]:.0%} of this range and speed, and lasts "
            f"{first.time[-1]:.0f} s. Each ends where the arm is now."
        )
        remarks = [trial, _WARNING]
        if free := [n for n in self.moved if not (known[n].bounded or known[n].continuous)]:
            remarks.append(f"The URDF lacks position limits for {listed(free)}.")
        headline = f"These joints will move together for {seconds:.0f} s, in {len(self.runs)} runs."
        return Verdict(headline, table, remarks)


def plan_runs(arm: Arm, bounds: Bounds) -> Plan:
    """Plan from the controller's reference. From the measured pose the arm would sag twice."""
    if not _SHORTEST <= bounds.duration <= _LONGEST or not 0 < bounds.max_error < math.inf:
        raise InputError(
            f"--duration must be from {_SHORTEST:g} to {_LONGEST:g} s, and --max-error above 0."
        )
    known, rest = moving_joints(arm.urdf), arm.latest()
    moved = _joints_to_move(arm, known, bounds.joints)
    columns = [arm.joints.index(name) for name in moved]
    _check_rest(arm, moved, rest)
    design = partial(informative_excitation, RigidBody(arm.urdf, list(moved)))
    runs = {}
    for seed, (name, (size, share)) in enumerate(_RUNS.items()):
        goal = excitation_goal(
            moved,
            rest.reference[columns].tolist(),
            reach=size * bounds.reach,
            speed=size * bounds.speed,
            duration=share * bounds.duration,
            seed=seed,
            plan=design,
        )
        whole = np.zeros((3, len(goal.time), len(arm.joints)))
        whole[0] = rest.reference
        whole[:, :, columns] = goal.position, goal.velocity, goal.acceleration
        runs[name] = Trajectory(arm.joints, goal.time - goal.time[0], *whole)  # With no lead-in.
    scales = np.array([scale(known[name]) for name in arm.joints])
    sag = np.max([_largest_sag(arm, run, rest) for run in runs.values()], axis=0)
    return Plan(runs, tuple(moved), rest, sag + bounds.max_error * scales)


def _largest_sag(arm: Arm, run: Trajectory, rest: Sample) -> Floats:
    """Under soft gains the arm's weight alone gives a large error, which changes with the pose."""
    body, poses = RigidBody(arm.urdf, arm.joints), run.position - rest.error
    change = abs(body.gravities(poses) - body.gravity(rest.position)).max(axis=0)
    stiffness = [arm.parameters.get(f"gains.{joint}.p") or math.inf for joint in arm.joints]
    return np.asarray(abs(rest.error) + change / stiffness)


def _joints_to_move(arm: Arm, known: UrdfJoints, asked: Sequence[str]) -> UrdfJoints:
    if unknown := [name for name in arm.joints if name not in known]:
        raise InputError(f"{arm.controller} has {listed(unknown)}, which the URDF has not.")
    if others := [name for name in asked if name not in arm.joints]:
        raise InputError(f"{arm.controller} has {listed(arm.joints)}, and not {listed(others)}.")
    chosen = [name for name in arm.joints if name in asked] or [
        name for name in arm.joints if not (is_finger(known, name) or known[name].mimics)
    ]
    return joints_to_excite(known, chosen or arm.joints)


def _check_rest(arm: Arm, moved: UrdfJoints, rest: Sample) -> None:
    if not np.isfinite(rest[1:]).all():
        raise InputError(
            f"{arm.controller} does not report a position, a velocity and an effort for each joint."
        )
    for name, place in zip(arm.joints, rest.reference, strict=True):
        joint = moved.get(name)
        if joint and joint.lower < joint.upper and not joint.lower <= place <= joint.upper:
            raise InputError(
                f"{name} is held at {place:.4g}, outside its limits of {joint.lower:g} to "
                f"{joint.upper:g}: move it inside them first."
            )
