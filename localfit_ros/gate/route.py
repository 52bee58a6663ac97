"""Check planned poses, vectors or trajectories against a distance gate, before the arm moves."""

from collections.abc import Mapping, Sequence

import numpy as np

from localfit_ros.arrays import Floats, wrap_angle
from localfit_ros.errors import InputError
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.gate.space import JOINTS, POSE
from localfit_ros.learn.rotations import QUATERNION, check_quaternions
from localfit_ros.named import in_order, listed
from localfit_ros.robot.trajectory import MAX_POINTS, Trajectory

_SAMPLES_PER_LIMIT = 8  # A path is checked this many times in each length of the gate's limit.
_MOST_PROBES, _FEWEST_PROBES = 16, 4  # The samples that measure each segment's length.
_BLOCK = 20_000  # Samples at a time, which bounds the scratch memory.
_JUMP_TIME = 0.01  # Seconds assumed for the move to a first waypoint whose time is zero.
_SETTLING_TIME = 100.0  # Seconds assumed instead if the arm is nearly there, so that speed is nil.


def check_vectors(gate: Gate, vectors: Sequence[Mapping[str, float]]) -> list[Familiarity]:
    """Return how far each vector of named values is from the gate's training data.

    Each vector maps input names to values. A gate fitted on joints ignores any other joints.
    """
    names = gate.space.names
    if len(vectors) > MAX_POINTS:
        raise InputError(f"{len(vectors)} inputs are too many; the limit is {MAX_POINTS}.")
    if gate.space.kind == JOINTS:
        vectors = [{name: given[name] for name in names if name in given} for given in vectors]
    values = np.array([in_order(names, given, "input") for given in vectors], dtype=float)
    if gate.space.kind == POSE:
        check_quaternions(values[:, QUATERNION], "pose")
    return gate.check_rows(values)


def check_poses(gate: Gate, poses: Sequence[Sequence[float]]) -> list[Familiarity]:
    """Return how far each Cartesian pose is from the gate's training data.

    A pose is x, y and z in metres, followed by the quaternion qx, qy, qz, qw.
    """
    names = gate.space.names
    if gate.space.kind != POSE:
        raise InputError(f"This gate is on {listed(names)}, so it cannot check a Cartesian pose.")
    return check_vectors(gate, [dict(zip(names, pose, strict=True)) for pose in poses])


def check_trajectory(gate: Gate, trajectory: Trajectory, start: Floats | None) -> list[Familiarity]:
    """Check how far a planned trajectory strays from the gate's training data.

    Args:
        gate: A gate that was fitted on joints.
        trajectory: The planned waypoints, which must include all the gate's joints.
        start: The arm's current positions and velocities, with shape (2, J). If it is None, the
            move to the first waypoint is not checked.

    Returns:
        One result per waypoint, for the least familiar pose on the segment that leads to it.
    """
    space = gate.space
    if space.kind != JOINTS:
        raise InputError(f"This gate is on {listed(space.names)}, so it cannot check a trajectory.")
    if missing := [joint for joint in space.joints if joint not in trajectory.joints]:
        raise InputError(f"The trajectory lacks {listed(missing)}.")
    trajectory = trajectory.select(space.joints)
    if not trajectory.timed():
        if space.names != space.joints:
            raise InputError("This gate is on speeds too, so each point needs a later time.")
        time = np.arange(float(len(trajectory.time)))
        trajectory = Trajectory(trajectory.joints, time, trajectory.position)
    worst = _worst_inputs(gate, trajectory)
    if start is not None:
        on_the_way = [worst[0], *_worst_inputs(gate, _first_leg(gate, trajectory, start))]
        worst[0] = on_the_way[gate.distances(np.array(on_the_way)).argmax()]
    return gate.check_rows(worst)


def _first_leg(gate: Gate, trajectory: Trajectory, start: Floats) -> Trajectory:
    """Return the move that joint_trajectory_controller makes to reach the first waypoint.

    The move is returned as a trajectory of two points, so that the gate can check it. `start` holds
    the arm's current positions and velocities, with shape (2, J).
    """
    position, velocity = start
    gap = trajectory.position[0] - position
    wraps = np.isin(trajectory.joints, gate.space.continuous)
    gap[wraps] = wrap_angle(gap[wraps])
    ends = np.array([trajectory.position[0] - gap, trajectory.position[0]])
    if trajectory.time[0] <= 0:
        # A small gap is only tracking error, which the controller closes slowly.
        duration = _JUMP_TIME if np.linalg.norm(gap) > gate.limit else _SETTLING_TIME
        return Trajectory(trajectory.joints, np.array([0.0, duration]), ends)
    speeds, accelerations = (
        None if given is None else np.array([np.nan_to_num(now), given[0]])
        for now, given in ((velocity, trajectory.velocity), (0 * gap, trajectory.acceleration))
    )
    time = np.array([0.0, trajectory.time[0]])
    return Trajectory(trajectory.joints, time, ends, speeds, accelerations)


def _worst_inputs(gate: Gate, trajectory: Trajectory) -> Floats:
    """Return the point on each trajectory segment that is farthest from the training data.

    The result has one row per waypoint, holding joint positions and, if the gate uses them,
    velocities. Row 0 is the first waypoint, and row i is from the segment ending at waypoint i.
    """
    count, space = len(trajectory.time), gate.space
    if count == 1:
        speeds = 0 * trajectory.position if trajectory.velocity is None else trajectory.velocity
        return np.hstack([trajectory.position, speeds])[:, : len(space.names)]

    def inputs(times: Floats) -> Floats:
        orders = range(len(space.names) // len(space.joints))
        blocks = np.array_split(times, 1 + len(times) // _BLOCK)
        return np.vstack([np.hstack([trajectory.sample(b, n) for n in orders]) for b in blocks])

    # Length is measured in the gate's own space, where a change of speed is a distance too.
    probes = min(max(MAX_POINTS // count, _FEWEST_PROBES), _MOST_PROBES)
    places = np.arange((count - 1) * probes + 1) / probes
    probed = inputs(np.interp(places, np.arange(count), trajectory.time)) / space.scales
    hops = np.linalg.norm(np.diff(probed, axis=0), axis=1).reshape(count - 1, probes)
    # A linear segment has its own speed only between its ends, so a speed gate must sample there.
    fewest = 1 if space.names == space.joints else 2
    samples = np.maximum(
        np.ceil(hops.max(axis=1) * probes / gate.limit * _SAMPLES_PER_LIMIT), fewest
    )
    if samples.sum() > MAX_POINTS:
        raise InputError(
            f"Checking this path would take {samples.sum():.0f} samples, and the limit is "
            f"{MAX_POINTS}: split it."
        )
    reached = np.concatenate([[0], np.cumsum(samples)]).astype(int)
    values = inputs(np.interp(np.arange(reached[-1] + 1), reached, trajectory.time))
    legs = np.searchsorted(reached, np.arange(len(values)))
    return np.asarray(values[np.lexsort((gate.distances(values), legs))[reached]])
