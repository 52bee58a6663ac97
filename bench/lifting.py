"""A box hand that approaches, squeezes and lifts an object of convex parts, in MuJoCo."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
from jinja2 import Template
from scipy.spatial.transform import Rotation

from localfit_ros.harness.objects import SCHEMA

SQUEEZE, FRICTION = 20.0, 0.6  # Newtons from each finger.
HEIGHT, TURN = 0.1, np.radians(30)  # An object has held if it rises, and turns less than this.
_STEP, _CLOSING, _RISING, _WAITING = 0.002, 0.4, 0.5, 0.2  # Seconds.
_WAY_IN, _GRAZE = 0.15, 0.0005  # m
_PAD_RADIUS = 0.005  # m: of the friction against turning about a contact.
_WORLD = Template(Path(__file__).with_suffix(".xml.j2").read_text())


class Body(NamedTuple):
    """In its own frame. A `lump` is a mass and its place, which no camera shows."""

    parts: list
    mass: float
    lump: tuple = ()


def _xml(body, jaws):
    volume = sum(trimesh.convex.convex_hull(part).volume for part in body.parts)
    return _WORLD.render(
        body=body,
        density=body.mass / volume,
        jaws=jaws,
        step=_STEP,
        friction=FRICTION,
        pad_radius=_PAD_RADIUS,
    )


class Table:
    """One body on a table, and one hand. A pose is a position and a Rotation."""

    def __init__(self, body):
        self.body, self._model = body, mujoco.MjModel.from_xml_string(_xml(body, SCHEMA.jaws()))
        self._data, self._hand = mujoco.MjData(self._model), self._model.body("hand")

    def settle(self, turn):
        """How it comes to rest if it is put down so turned, or None if it rolls on."""
        lowest = turn.apply(np.vstack(self.body.parts))[:, 2].min()
        self._place((np.array([0, 0, 0.001 - lowest]), turn), np.vstack([np.eye(3), [0, 0, 9]]), 0)
        for _ in range(12):
            for _ in range(100):
                mujoco.mj_step(self._model, self._data)
                self._data.qvel[:6] *= 0.97
            if abs(self._data.qvel[:6]).max() < 0.005:
                return self._data.qpos[:3] * (0, 0, 1), self._turn()
        return None

    def parts_at(self, pose):
        return [pose[0] + pose[1].apply(part) for part in self.body.parts]

    def collides(self, pose, frame, opening):
        """Whether the open hand touches the object or the table on its way in."""
        self._place(pose, frame, opening)
        for back in np.arange(0, _WAY_IN, 0.01):
            self._data.qpos[9] = -back
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_collision(self._model, self._data)
            contacts = self._data.contact
            of_hand = (self._model.geom_contype[contacts.geom] == 2).any(axis=1)
            if (contacts.dist[of_hand] < -_GRAZE).any():
                return True
        return False

    def holds(self, pose, frame, opening):
        """A grasp that collides has not held."""
        if self.collides(pose, frame, opening):
            return False
        self._place(pose, frame, opening)
        model, data = self._model, self._data
        data.qfrc_applied[9:] = -SQUEEZE
        mujoco.mj_step(model, data, round(_CLOSING / _STEP))
        if data.qpos[10] < 0.0005:
            return False
        gripped, steps = self._turn(), round(_RISING / _STEP)
        for step in range(10, steps + 1, 10):  # Half a sine wave of speed.
            data.qvel[6:9] = (
                frame[:3, 2] * HEIGHT * np.pi / 2 / _RISING * np.sin(np.pi * step / steps)
            )
            mujoco.mj_step(model, data, 10)
        data.qvel[6:9] = 0
        mujoco.mj_step(model, data, round(_WAITING / _STEP))
        lowest = min(part[:, 2].min() for part in self.parts_at((data.qpos[:3], self._turn())))
        return bool(lowest > HEIGHT / 2 and (self._turn() * gripped.inv()).magnitude() < TURN)

    def _turn(self):
        return Rotation.from_quat(np.roll(self._data.qpos[3:7], -1))

    def _place(self, pose, frame, opening):
        mujoco.mj_resetData(self._model, self._data)
        self._hand.pos = frame[3]
        self._hand.quat = np.roll(Rotation.from_matrix(frame[:3].T).as_quat(), 1)
        self._data.qpos[:7] = *pose[0], *np.roll(pose[1].as_quat(), 1)
        self._data.qpos[10:] = opening / 2
