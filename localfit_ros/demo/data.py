"""What the demo learns from and replays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.grasp.exchange.tables import ColumnRoles, from_table, schema_of
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.harness import arm
from localfit_ros.logs import JointLog, LogReader, read_table
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints, read_urdf

_RATE = 100
_TRAINING_SHARE = 0.7  # Of a lone log.


@dataclass(frozen=True)
class ArmData:
    """Logs to fit, and one to replay."""

    origin: str
    training: Sequence[JointLog]
    replayed: JointLog
    source: TorqueSource
    fitting: dict[str, Any] = field(default_factory=dict)  # Options for `fit_friction`.


@dataclass(frozen=True)
class GraspData:
    """Grasps to remember."""

    origin: str
    outcomes: Outcomes


def own_arm(
    paths: Sequence[Path], source: TorqueSource, fitting: dict[str, Any], reader: LogReader
) -> ArmData:
    """Fit on all logs but the last. A lone log is cut in two."""
    *training, last = reader.read_all(paths, whole_arm=bool(source.urdf))
    if training:
        return ArmData(paths[-1].name, training, last, source, fitting)
    early, late = np.split(np.arange(len(last.time)), [round(_TRAINING_SHARE * len(last.time))])
    return ArmData(
        f"the end of {paths[0].name}", [last.rows(early)], last.rows(late), source, fitting
    )


def own_grasps(path: Path, columns: ColumnRoles) -> GraspData:
    table = read_table(path)
    return GraspData(path.name, from_table(table, columns, schema_of(table, columns, None))[0])


def generated_arm(urdf: str | None) -> ArmData:
    """An arm with made-up friction. The replay retraces a known path, and then wanders off."""
    text = urdf or read_urdf(arm.URDF)
    joints = {name: joint for name, joint in moving_joints(text).items() if not joint.mimics}
    home = [joint.middle for joint in joints.values()] if urdf else arm.HOME
    random = np.random.default_rng(0)

    def log(seed: int, seconds: float, wander: float = 0.0) -> JointLog:
        motion = excitation(joints, home, reach=0.7, speed=1.0, duration=40, seed=seed)
        time = np.arange(round(seconds * _RATE)) / _RATE
        position = motion.sample(time)
        position[:, 0] += wander * np.clip(2 * time / seconds - 1, 0, 1) ** 2
        return _measure(text, list(joints), time, position, random)

    runs = [log(seed, 40) for seed in range(3)]
    return ArmData("a generated motion", runs, log(0, 14, wander=2.0), TorqueSource(text))


def _measure(
    urdf: str, joints: list[str], time: Floats, position: Floats, random: np.random.Generator
) -> JointLog:
    """What noisy sensors would log along this motion."""
    body, described = RigidBody(urdf, joints), moving_joints(urdf)
    coulomb = np.array([described[name].friction or 1.0 for name in joints])
    viscous = np.array([described[name].damping or 0.5 for name in joints])
    velocity = np.gradient(position, time, axis=0)
    gravity = body.gravities(position)
    effort = body.torques(position, velocity, np.gradient(velocity, time, axis=0))
    effort += coulomb * np.sign(velocity) + viscous * velocity
    effort += arm.extra_friction(velocity, gravity, coulomb)
    effort += random.normal(0, 0.03 * coulomb, effort.shape)
    velocity += random.normal(0, 0.001, velocity.shape)
    return JointLog.of("generated", joints, time + 1, position, velocity=velocity, effort=effort)


def generated_grasps() -> GraspData:
    """Boxes gripped from above. A grasp holds near the middle, and the more so on a small box."""
    random, boxes, tries = np.random.default_rng(0), 40, 12
    sizes = np.repeat(random.uniform((0.08, 0.03, 0.03), (0.24, 0.07, 0.1), (boxes, 3)), tries, 0)
    offset = random.uniform(-0.5, 0.5, len(sizes)) * sizes[:, 0]
    held = abs(offset) + random.normal(0, 0.004, len(sizes)) < 0.065 - 0.6 * sizes[:, 1]
    seen = sizes + random.normal(0, 0.0005, sizes.shape)
    poses = np.column_stack(
        [offset, 0 * offset, sizes[:, 2] / 2, np.tile((1, 0, 0, 0), (len(sizes), 1))]
    )
    values = np.column_stack([seen, sizes[:, 1] + 0.01, poses])
    labels = [f"box {1 + row // tries}" for row in range(len(sizes))]
    schema = Schema(["length", "width", "height"], half_turn_symmetric=True)
    return GraspData("generated boxes", Outcomes.of(schema, values, held, labels))
