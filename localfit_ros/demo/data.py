"""The joint logs and the grasp attempts on which the demo runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.harness import arm
from localfit_ros.logs import JointLog
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints

_RATE = 100  # Hz
_TRAINING_SHARE = 0.7  # The share of a single log that is used for training.


def own_logs(logs: Sequence[JointLog]) -> list[JointLog]:
    """Arrange the user's joint logs for the demo: training logs first, and the log to replay last.

    A single log is split in time, so that its start is used for training and its end is replayed.
    """
    *training, last = logs
    name, rows = Path(last.source).name, np.arange(len(last))
    if not training:
        early, rows = np.split(rows, [round(_TRAINING_SHARE * len(rows))])
        training, name = [last.rows(early)], f"the end of {name}"
    return [*training, replace(last.rows(rows), source=name)]


def generated_logs(urdf: str) -> list[JointLog]:
    """Return four noisy joint logs of an arm with synthetic friction: three to fit, one to replay.

    The last log repeats the first log's motion. From halfway through, its first joint drifts away
    from that motion, so that the distance gate has something to flag.
    """
    joints = {name: joint for name, joint in moving_joints(urdf).items() if not joint.mimics}
    home = arm.HOME.tolist() if urdf == arm.URDF else [joint.middle for joint in joints.values()]
    coulomb = np.array([joint.friction or 1.0 for joint in joints.values()])
    viscous = np.array([joint.damping or 0.5 for joint in joints.values()])
    body, random = RigidBody(urdf, names := list(joints)), np.random.default_rng(0)

    def log(seed: int, seconds: float, wander: float = 0.0) -> JointLog:
        time = np.arange(round(seconds * _RATE)) / _RATE
        pose = excitation(joints, home, reach=0.7, speed=1.0, duration=40, seed=seed).sample(time)
        pose[:, 0] += wander * np.clip(2 * time / seconds - 1, 0, 1) ** 2
        speed = np.gradient(pose, time, axis=0)
        effort = body.torques(pose, speed, np.gradient(speed, time, axis=0))
        effort += coulomb * np.sign(speed) + viscous * speed
        effort += arm.extra_friction(speed, body.gravity(pose), coulomb)
        effort += random.normal(0, 0.03 * coulomb, effort.shape)
        speed += random.normal(0, 0.001, speed.shape)
        return JointLog.of("generated motion", names, time + 1, pose, velocity=speed, effort=effort)

    return [*(log(seed, 40) for seed in range(3)), log(0, 14, wander=2.0)]


def generated_grasps() -> Outcomes:
    """Return synthetic top-down grasp attempts on boxes of random sizes, with their outcomes.

    A grasp succeeds if it is near the middle of the box's length. A narrower box tolerates a larger
    offset from the middle.
    """
    random, boxes, repeats = np.random.default_rng(0), 40, 12
    sizes = random.uniform((0.08, 0.03, 0.03), (0.24, 0.07, 0.1), (boxes, 3)).repeat(repeats, 0)
    offset = random.uniform(-0.5, 0.5, len(sizes)) * sizes[:, 0]
    held = abs(offset) + random.normal(0, 0.004, len(sizes)) < 0.065 - 0.6 * sizes[:, 1]
    seen = sizes + random.normal(0, 0.0005, sizes.shape)
    opening, downward = sizes[:, 1] + 0.01, np.tile((1, 0, 0, 0), (len(sizes), 1))
    values = np.column_stack([seen, opening, offset, 0 * offset, sizes[:, 2] / 2, downward])
    labels = [f"box {1 + row // repeats}" for row in range(len(sizes))]
    schema = Schema(["length", "width", "height"], half_turn_symmetric=True)
    return Outcomes.of(schema, values, held, labels)
