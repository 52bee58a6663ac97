"""Learning, while the arm moves, what the fitted model still gets wrong."""

from copy import copy
from pathlib import Path
from threading import Lock

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled
from localfit_ros.errors import FileError
from localfit_ros.friction.control.online.format import Checkpoint, file_name, load_checkpoint
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.lwpr.fields import ReceptiveFields
from localfit_ros.urdf import moving_joints

_WIDTH = 1.0  # Radians. A payload's torque bends about as gently as a sine.
_DIRECTION = 0.15  # How far apart the two directions of one joint are, in the same radians.
_FORGETTING = 0.998
# Where a payload is left to LWPR it needs steep slopes. Otherwise they are mostly noise.
_RIDGE, _RIDGE_WITH_PAYLOAD = 0.5, 0.1
_PERIOD = 0.009  # Seconds between updates, so that forgetting does not depend on the arm's rate.
_FADE_FROM, _FADE_TO = 0.1, 0.01  # Of coverage.


class OnlineLearner:
    """LWPR from all joints' positions and directions to each joint's leftover torque."""

    def __init__(self, model: FrictionModel) -> None:
        self.frozen = False
        self.updates = 0
        self._changing = Lock()
        self._count = len(model.joints)
        self._scale = np.where(model.usual_error > 0, model.usual_error, 1.0)
        described = moving_joints(model.source.urdf)
        self._wraps = np.array(
            [name in described and described[name].continuous for name in model.joints]
        )
        self._point = np.zeros(2 * self._count + int(self._wraps.sum()))
        self._ridge = _RIDGE if np.isfinite(model.smallest_payload) else _RIDGE_WITH_PAYLOAD
        self._since_update = 0.0
        self.file_name = file_name(model)
        self.reset()
        self.fields.update(self._point, np.zeros(self._count))  # Compiles now, not in a step.
        self.predict(np.zeros((POSITION + 1, self._count)))
        self.reset()

    def reset(self) -> None:
        """Forget all that was learned."""
        self.fields = ReceptiveFields(
            len(self._point),
            self._count,
            width=_WIDTH,
            forgetting=_FORGETTING,
            learn_widths=False,
            ridge=self._ridge,
        )
        self.updates += 1

    def predict(self, signals: Floats) -> Floats:
        """The torque to add to the fitted model's, which fades to zero away from experience."""
        _encode_input(signals, self._wraps, self._point)
        mean, _, coverage = self.fields.predict(self._point)
        near = min(max((coverage - _FADE_TO) / (_FADE_FROM - _FADE_TO), 0.0), 1.0)
        return mean * self._scale * near

    def predict_many(self, signals: Floats) -> Floats:
        """`predict` for (n, 5, J) signals. Another thread may go on learning meanwhile."""
        snapshot = copy(self)
        with self._changing:
            snapshot.fields = ReceptiveFields.from_state(self.fields.state())
        snapshot._point = self._point.copy()
        return np.array([snapshot.predict(state) for state in signals])

    def learn(self, leftover: Floats, step: float) -> None:
        """Take in what the fitted model missed at the state last predicted. NaN skips a joint."""
        self._since_update += step
        if not self.frozen and self._since_update >= _PERIOD:
            with self._changing:
                self.fields.update(self._point, leftover / self._scale)
            self._since_update = 0.0
            self.updates += 1

    def checkpoint(self) -> Checkpoint:
        """A copy of all that was learned."""
        return Checkpoint(self.fields.state(), self._since_update)

    def restore(self, path: Path) -> None:
        """Go on from a checkpoint's file."""
        checkpoint = load_checkpoint(path)
        try:
            fields = ReceptiveFields.from_state(checkpoint.fields)
            if fields.predict(self._point)[0].shape != (self._count,):
                raise ValueError("it was learned on other joints")
        except ValueError as error:
            raise FileError(f"{path} is damaged, or was learned on another arm.") from error
        self.fields, self._since_update = fields, checkpoint.since_update


@compiled
def _encode_input(signals: Floats, wraps: Flags, point: Floats) -> None:
    count, spare = len(wraps), 2 * len(wraps)
    for joint in range(count):
        point[joint] = angle = signals[POSITION, joint]
        point[count + joint] = _DIRECTION * np.tanh(signals[VELOCITY, joint] / 0.02)
        if wraps[joint]:
            point[joint], point[spare] = np.cos(angle), np.sin(angle)
            spare += 1
