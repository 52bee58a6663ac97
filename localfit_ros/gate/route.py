"""Check poses, vectors or a whole trajectory before the arm moves."""

from collections.abc import Mapping, Sequence

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.gate.model import Gate, Verdict
from localfit_ros.gate.space import JOINTS, POSE
from localfit_ros.learn.rotations import check_quaternions
from localfit_ros.named import in_order, listed
from localfit_ros.trajectory import MAX_POINTS, Trajectory

_STEPS_PER_LIMIT = 8
_PROBES = 16  # For each segment, to measure its length.


def check_vectors(gate: Gate, vectors: Sequence[Mapping[str, float]]) -> list[Verdict]:
    """A verdict on each set of named inputs. A gate on joints ignores other joints."""
    names = gate.space.names
    if len(vectors) > MAX_POINTS:
        raise InputError(f"{len(vectors)} inputs are too many; the limit is {MAX_POINTS}.")
    if gate.space.kind == JOINTS:
        vectors = [{name: given[name] for name in names if name in given} for given in vectors]
    values = np.array([in_order(names, given, "input") for given in vectors], dtype=float)
    if gate.space.kind == POSE:
        check_quaternions(values[:, 3:], "pose")
    return gate.check(values)


def check_poses(gate: Gate, poses: Sequence[Sequence[float]]) -> list[Verdict]:
    """A verdict on each x, y, z, qx, qy, qz, qw."""
    names = gate.space.names
    if gate.space.kind != POSE:
        raise InputError(f"This gate is on {listed(names)}, so it cannot check a Cartesian pose.")
    return check_vectors(gate, [dict(zip(names, pose, strict=True)) for pose in poses])


def check_trajectory(gate: Gate, trajectory: Trajectory) -> list[Verdict]:
    """For each waypoint, the worst verdict on the way to it."""
    space = gate.space
    if space.kind != JOINTS:
        raise InputError(f"This gate is on {listed(space.names)}, so it cannot check a trajectory.")
    if missing := [joint for joint in space.joints if joint not in trajectory.joints]:
        raise InputError(f"The trajectory lacks {listed(missing)}.")
    columns = [trajectory.joints.index(joint) for joint in space.joints]
    count = len(trajectory.time)
    if count == 1:
        still = np.zeros_like(trajectory.position)
        speeds = still if trajectory.velocity is None else trajectory.velocity
        values = np.hstack([trajectory.position[:, columns], speeds[:, columns]])
        return gate.check(values[:, : len(space.names)])
    if not trajectory.timed():
        if space.names != space.joints:
            raise InputError("This gate is on speeds too, so each point needs a later time.")
        trajectory = Trajectory(trajectory.joints, np.arange(float(count)), trajectory.position)

    waypoints = np.arange(count)
    probes = max(1, min(_PROBES, MAX_POINTS // count))
    times = np.interp(np.arange((count - 1) * probes + 1) / probes, waypoints, trajectory.time)
    hops = np.linalg.norm(np.diff(trajectory.sample(times)[:, columns], axis=0), axis=1)
    lengths = hops.reshape(count - 1, probes).max(axis=1) * probes
    steps = np.maximum(np.ceil(lengths / gate.limit * _STEPS_PER_LIMIT), 1)
    if steps.sum() > MAX_POINTS:
        raise InputError(
            f"Checking this path would take {steps.sum():.0f} samples, and the limit is "
            f"{MAX_POINTS}: split it."
        )
    reached = np.concatenate([[0], np.cumsum(steps)]).astype(int)
    times = np.interp(np.arange(reached[-1] + 1), reached, trajectory.time)
    values = np.hstack([trajectory.sample(times, order)[:, columns] for order in (0, 1)])
    verdicts = gate.check(values[:, : len(space.names)])
    starts = [0, *(reached[:-1] + 1)]
    return [max(verdicts[start : end + 1]) for start, end in zip(starts, reached, strict=True)]
