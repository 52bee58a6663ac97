"""Squeeze, lift and wait. What is then clear of the table has held."""

import math
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gz import sim8
from jinja2 import StrictUndefined, Template
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.harness.objects import SCHEMA, Placed
from localfit_ros.sim.world import World

SQUEEZE = 15.0  # Newtons from each finger: enough for any object, if taken where it balances.
HEIGHT = 0.04  # Metres.
_CLOSING, _RISING, _WAITING = 0.3, 0.3, 0.1  # Seconds.
_DAMPING, _GEARING = 100.0, 2000.0  # N s/m on each finger, and N/m between the two.
DURATION = _CLOSING + _RISING + _WAITING

_STEP = 0.001  # Seconds. A longer step changes which grasps hold.
_STEPS = round(DURATION / _STEP)
_SIDE_BY_SIDE = 20  # Trials that share the cost of loading a world.
_SCENE = Template(
    files("localfit_ros.sim.grasp").joinpath("scene.sdf.j2").read_text("utf-8"),
    undefined=StrictUndefined,
    trim_blocks=True,
)


class Trial(NamedTuple):
    """An object, the frame of the fingertips, and the opening from which they close."""

    placed: Placed
    frame: Floats
    opening: float

    def hand_pose(self, shift: float) -> list[float]:
        """x, y, z and a quaternion, at a station that is so far along y."""
        return [*self.frame[3] + (0, shift, 0), *Rotation.from_matrix(self.frame[:3].T).as_quat()]


def lift(trials: Sequence[Trial], *, window: bool = False) -> list[bool]:
    """Whether each trial held. A window shows the first few, in slow motion."""
    held = []
    for first in range(0, len(trials), _SIDE_BY_SIDE):
        held += _lift_together(trials[first : first + _SIDE_BY_SIDE], window and not first)
    return held


def _lift_together(trials: Sequence[Trial], window: bool) -> list[bool]:
    stations: list[_Station] = []
    held: list[bool] = []

    def before(_: Any, entities: Any) -> None:
        if not stations:
            stations.extend(_Station(entities, n, trial.placed) for n, trial in enumerate(trials))
        speed = _rising_speed(world.steps * _STEP)
        for station in stations:
            station.drive(entities, speed)
        if world.steps == _STEPS:
            held.extend(station.clearance(entities) > HEIGHT / 2 for station in stations)

    with tempfile.NamedTemporaryFile("w", suffix=".sdf") as sdf:
        print(
            _SCENE.render(trials=trials, jaws=SCHEMA.jaws(), step=_STEP, window=window),
            file=sdf,
            flush=True,
        )
        with World(Path(sdf.name), before, window=window) as world:
            world.run(_STEPS + 1)
    return held


def _rising_speed(time: float) -> float:
    """Half a sine wave, so that no jolt shakes the object loose."""
    phase = (time - _CLOSING) / _RISING
    return HEIGHT * math.pi / (2 * _RISING) * math.sin(math.pi * phase) if 0 < phase < 1 else 0.0


class _Station:
    """One trial's gripper and object, as Gazebo knows them."""

    def __init__(self, entities: Any, number: int, placed: Placed) -> None:
        world = sim8.World(sim8.world_entity(entities))
        gripper = sim8.Model(world.model_by_name(entities, f"gripper{number}"))
        self._lift, *self._fingers = (
            sim8.Joint(gripper.joint_by_name(entities, name)) for name in ("lift", "left", "right")
        )
        body = sim8.Model(world.model_by_name(entities, f"object{number}"))
        self._body = sim8.Link(body.canonical_link(entities))
        self._corners = np.vstack([piece.corners() for piece in placed.pieces])
        for finger in self._fingers:
            finger.enable_position_check(entities, True)
            finger.enable_velocity_check(entities, True)

    def drive(self, entities: Any, speed: float) -> None:
        self._lift.set_velocity(entities, [speed])
        # The damping is ours, because DART's contacts ignore a joint's and would squeeze less.
        left, right = (sum(finger.position(entities) or ()) for finger in self._fingers)
        for finger, ahead in zip(self._fingers, (left - right, right - left), strict=True):
            closing = sum(finger.velocity(entities) or ())
            finger.set_force(entities, [SQUEEZE - _DAMPING * closing - _GEARING * ahead])

    def clearance(self, entities: Any) -> float:
        """How far the object's lowest point has risen."""
        pose = self._body.world_pose(entities)
        turn = Rotation.from_quat([pose.rot().x(), pose.rot().y(), pose.rot().z(), pose.rot().w()])
        return float(pose.pos().z() + turn.apply(self._corners)[:, 2].min())
