"""Simulating grasp attempts in Gazebo: the gripper closes, rises and waits.

An attempt succeeds if the object is off the table at the end.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gz import sim8
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.harness.objects import SCHEMA, Placed
from localfit_ros.sim.world import STEP, World, find_joint, find_model

_SQUEEZE = 15.0  # Newtons from each finger: enough for any object held at its centre of mass.
_HEIGHT = 0.04  # Metres by which the gripper rises.
_CLOSING, _RISING, _WAITING = 0.3, 0.3, 0.1  # Seconds.
_DAMPING, _GEARING = 100.0, 2000.0  # N s/m on each finger, and N/m between the two.
_STEPS = round((_CLOSING + _RISING + _WAITING) / STEP)
_SIDE_BY_SIDE = 20  # Trials that share the cost of loading a world.


class Trial(NamedTuple):
    """One grasp to simulate.

    Attributes:
        placed: The object on the table.
        frame: The gripper's pose in the table's frame, with shape (4, 3). The rows are the closing,
            sideways and approach directions, and the point midway between the fingertips in metres.
        opening: The gap between the fingers before they close, in metres.
    """

    placed: Placed
    frame: Floats
    opening: float

    def hand_pose(self, shift: float) -> list[float]:
        """Return the pose of the point between the fingertips, as x, y, z, qx, qy, qz, qw.

        The pose is moved by `shift` metres along y, so that several grasps fit in one Gazebo world.
        """
        return [*self.frame[3] + (0, shift, 0), *Rotation.from_matrix(self.frame[:3].T).as_quat()]


def lift(trials: Sequence[Trial], *, window: bool = False) -> list[bool]:
    """Simulate each grasp in Gazebo, and return for each whether the gripper lifted the object.

    With `window`, Gazebo's GUI shows the first batch of grasps in slow motion.
    """
    held = []
    for first in range(0, len(trials), _SIDE_BY_SIDE):
        with _Table(trials[first : first + _SIDE_BY_SIDE], window and not first) as table:
            table.advance(_STEPS + 1)
            held += table.held
    return held


class _Table(World):
    """A Gazebo world that simulates several grasps at once, with one object and gripper for each.

    After the last step, `held` says for each grasp whether its object was lifted.
    """

    def __init__(self, trials: Sequence[Trial], window: bool) -> None:
        super().__init__("grasp/scene.sdf.j2", window=window, trials=trials, jaws=SCHEMA.jaws())
        self._trials = trials

    def before_step(self, entities: Any) -> None:
        if self.steps == 0:
            self._grippers = [
                [find_joint(entities, f"gripper{n}", name) for name in ("lift", "left", "right")]
                for n in range(len(self._trials))
            ]
        for riser, *fingers in self._grippers:
            riser.set_velocity(entities, [_rising_speed(self.steps * STEP)])
            # Damping is applied as a force, because DART's contact solver ignores joint damping,
            # which would weaken the grip.
            left, right = (sum(finger.position(entities) or ()) for finger in fingers)
            for finger, ahead in zip(fingers, (left - right, right - left), strict=True):
                closing = sum(finger.velocity(entities) or ())
                finger.set_force(entities, [_SQUEEZE - _DAMPING * closing - _GEARING * ahead])
        if self.steps == _STEPS:
            self.held = [self._is_lifted(entities, n) for n in range(len(self._trials))]

    def _is_lifted(self, entities: Any, number: int) -> bool:
        """Return whether object `number` has been lifted off the table.

        The object's lowest point must have risen by more than half as far as the gripper did.
        """
        link = find_model(entities, f"object{number}").canonical_link(entities)
        pose = sim8.Link(link).world_pose(entities)
        turn = Rotation.from_quat([pose.rot().x(), pose.rot().y(), pose.rot().z(), pose.rot().w()])
        corners = np.vstack([piece.corners() for piece in self._trials[number].placed.pieces])
        return bool(pose.pos().z() + turn.apply(corners)[:, 2].min() > _HEIGHT / 2)


def _rising_speed(time: float) -> float:
    """Return the gripper's upward speed in m/s, at `time` seconds into a grasp attempt.

    The speed is zero while the fingers close. It then follows half a sine wave, so that no jolt
    shakes the object.
    """
    phase = (time - _CLOSING) / _RISING
    return _HEIGHT * math.pi / (2 * _RISING) * math.sin(math.pi * phase) if 0 < phase < 1 else 0.0
