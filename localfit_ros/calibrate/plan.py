"""Planning the trajectories that a friction calibration runs around the arm's current pose.

The first trajectories are smaller and slower than the later ones, for safety.
"""

import math
from collections.abc import Iterator, Sequence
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

TRIAL, CHECK = "trial", "check"  # The first and the last run, neither of which is fitted.

# Each run's share of the allowed range and speed, and its share of the duration.
_RUNS = {
    TRIAL: (0.25, 0.1),
    "run1": (0.6, 0.2),
    "run2": (1, 0.25),
    "run3": (1, 0.25),
    CHECK: (1, 0.2),
}
_SHORTEST, _LONGEST = 50.0, 3600.0  # The valid durations, in seconds.


@dataclass(frozen=True)
class Bounds:
    """The user's limits on the range, speed, duration and tracking error of a calibration.

    The limits are given for revolute joints. For a prismatic joint, each 1 rad means 0.2 m.
    """

    reach: float  # The travel to each side of the arm's pose, in rad.
    speed: float  # rad/s
    duration: float  # Of all runs together, in seconds.
    max_error: float  # The tracking error, beyond the arm's sag, at which to stop, in rad.
    joints: Sequence[str] = ()  # The joints to move. Empty means all except gripper fingers.


class Plan(NamedTuple):
    """The trajectories of a calibration, and the tracking errors at which to abort them.

    Attributes:
        runs: The trajectories by name, in order. Each starts and ends at `rest.reference`.
        moved: The joints that move. The controller's other joints stay where they are.
        rest: The controller's state before the calibration, with the arm at rest.
        max_error: Each joint's tracking error limit, in rad or m, with shape (joints,).
    """

    runs: dict[str, Trajectory]
    moved: tuple[str, ...]
    rest: Sample
    max_error: Floats

    def describe(self, urdf: str) -> Verdict:
        """Return a table of where each joint will go and how fast, for the user to confirm."""
        known, (first, *_) = moving_joints(urdf), self.runs.values()
        places = np.vstack([run.position for run in self.runs.values()]) - self.rest.error
        speeds = np.vstack([run.sample(run.time, 1) for run in self.runs.values()])
        extremes = places.min(axis=0), places.max(axis=0), abs(speeds).max(axis=0)
        table = [["joint", "unit", "now", "from", "to", "top speed, per s", "stops at an error of"]]
        for name, *row in zip(
            first.joints, self.rest.position, *extremes, self.max_error, strict=True
        ):
            table.append([name, "m" if known[name].sliding else "rad", *(f"{x:.3f}" for x in row)])
        seconds = sum(run.time[-1] for run in self.runs.values())
        trial = (
            f"The first run has {_RUNS[TRIAL][0]:.0%} of this range and speed, and lasts "
            f"{first.time[-1]:.0f} s. Each ends where the arm is now. Ctrl-C stops the arm."
        )
        remarks = [trial, *safety_warnings({name: known[name] for name in self.moved})]
        headline = f"These joints will move together for {seconds:.0f} s, in {len(self.runs)} runs."
        return Verdict(headline, table, remarks)


def safety_warnings(moved: UrdfJoints) -> Iterator[str]:
    """Yield safety warnings to show before the joints in `moved` run an excitation trajectory.

    One warning says that collisions are not checked. Another names any joints whose position limits
    are missing from the URDF.
    """
    if free := [name for name, joint in moved.items() if not (joint.bounded or joint.continuous)]:
        yield f"The URDF lacks position limits for {listed(free)}: check that there is room."
    yield (
        "The motion is not checked for collisions with obstacles or with the arm itself. Clear the "
        "space, put down any payload, and keep a hand on the stop button."
    )


def plan_runs(arm: Arm, bounds: Bounds) -> Plan:
    """Plan the calibration's excitation trajectories within `bounds`, without moving the arm.

    Each trajectory starts at the controller's current setpoint. The measured pose has already
    sagged below that setpoint under gravity, so starting there would make the arm sag a second
    time.
    """
    if not _SHORTEST <= bounds.duration <= _LONGEST or not 0 < bounds.max_error < math.inf:
        raise InputError(
            f"--duration is {bounds.duration:g} and --max-error is {bounds.max_error:g}. They must "
            f"be from {_SHORTEST:g} to {_LONGEST:g} s, and above 0."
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
    """Estimate each joint's largest tracking error that gravity alone causes along `run`.

    The estimate is the error in `rest`, the controller's state with the arm at rest, plus the
    largest change in gravity torque divided by the joint's P gain. The shape is (joints,), in rad
    or m.
    """
    body, poses = RigidBody(arm.urdf, arm.joints), run.position - rest.error
    change = abs(body.gravity(poses) - body.gravity(rest.position)).max(axis=0)
    stiffness = [arm.parameters.get(f"gains.{joint}.p") or math.inf for joint in arm.joints]
    return np.asarray(abs(rest.error) + change / stiffness)


def _joints_to_move(arm: Arm, known: UrdfJoints, asked: Sequence[str]) -> UrdfJoints:
    """Return the joints that calibration will move, chosen from the URDF's joints in `known`.

    `asked` holds the joint names that the user gave. If it is empty, all of the controller's joints
    are chosen except gripper fingers and mimic joints.
    """
    if unknown := [name for name in arm.joints if name not in known]:
        raise InputError(f"{arm.controller} has {listed(unknown)}, which the URDF lacks.")
    if others := [name for name in asked if name not in arm.joints]:
        raise InputError(f"{arm.controller} has {listed(arm.joints)}, and not {listed(others)}.")
    chosen = [name for name in arm.joints if name in asked] or [
        name for name in arm.joints if not (is_finger(known, name) or known[name].mimics)
    ]
    return joints_to_excite(known, chosen or arm.joints)


def _check_rest(arm: Arm, moved: UrdfJoints, rest: Sample) -> None:
    """Raise InputError if `rest`, the controller's state at rest, is unfit to start calibration.

    Every value in the state must be finite, and the setpoint of each joint in `moved` must be
    within the joint's URDF position limits.
    """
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
