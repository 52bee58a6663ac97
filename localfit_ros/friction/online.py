"""Learning, while the arm moves, what the fitted model still gets wrong."""

import hashlib
from contextlib import suppress
from copy import copy
from pathlib import Path
from threading import Lock

import numpy as np

from localfit_ros import modelfile
from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.lwpr.fields import ReceptiveFields
from localfit_ros.urdf import moving_joints

KIND = "learned"

_WIDTH = 1.0  # Radians. A payload's torque bends about as gently as a sine.
_DIRECTION = 0.15  # How far apart the two directions of one joint are, in the same radians.
_FORGETTING = 0.998
_PERIOD = 0.009  # Seconds between lessons, so that forgetting does not depend on the arm's rate.
_FADE_FROM, _FADE_TO = 0.1, 0.01  # Of coverage.


class OnlineLearner:
    """LWPR from all joints' positions and directions to each joint's leftover torque."""

    def __init__(self, model: FrictionModel) -> None:
        self.frozen = False
        self.lessons = 0
        self._changing = Lock()
        self._count = len(model.joints)
        self._scale = np.where(model.usual_error > 0, model.usual_error, 1.0)
        described = moving_joints(model.source.urdf) if model.source.urdf else {}
        self._wraps = np.array(
            [name in described and described[name].continuous for name in model.joints]
        )
        self._point = np.zeros(2 * self._count + int(self._wraps.sum()))
        self._since_lesson = 0.0
        # What was learned corrects one fitted model, and would be wrong on top of another.
        fitted = model.curves.formula.tobytes() + model.curves.tables.tobytes()
        self.file_name = f"learned-{hashlib.sha256(fitted).hexdigest()[:12]}.npz"
        self.reset()
        self.fields.update(self._point, np.zeros(self._count))  # Compiles now, not in a step.
        self.predict(np.zeros((POSITION + 1, self._count)))
        self.reset()

    def reset(self) -> None:
        """Forget all that was learned."""
        self.fields = ReceptiveFields(
            len(self._point), self._count, width=_WIDTH, forgetting=_FORGETTING, learn_widths=False
        )
        self.lessons += 1

    def predict(self, signals: Floats) -> Floats:
        """The torque to add to the fitted model's, which fades to zero away from experience."""
        _place(signals, self._wraps, self._point)
        mean, _, coverage = self.fields.predict(self._point)
        near = min(max((coverage - _FADE_TO) / (_FADE_FROM - _FADE_TO), 0.0), 1.0)
        return mean * self._scale * near

    def predict_many(self, signals: Floats) -> Floats:
        """`predict` for (n, 5, J) signals. Another thread may go on learning meanwhile."""
        twin = copy(self)
        with self._changing:
            twin.fields = ReceptiveFields.from_state(self.fields.state())
        twin._point = self._point.copy()
        return np.array([twin.predict(state) for state in signals])

    def learn(self, leftover: Floats, step: float) -> None:
        """Take in what the fitted model missed at the state last predicted. NaN skips a joint."""
        self._since_lesson += step
        if not self.frozen and self._since_lesson >= _PERIOD:
            with self._changing:
                self.fields.update(self._point, leftover / self._scale)
            self._since_lesson = 0.0
            self.lessons += 1

    def snapshot(self) -> modelfile.Arrays:
        """A copy of all that was learned, for `save`."""
        return self.fields.state() | {"since_lesson": np.array(self._since_lesson)}

    def restore(self, path: Path) -> None:
        """Go on from a file that `save` wrote."""
        with modelfile.opened(path, KIND) as (_, arrays):
            since_lesson = float(arrays.pop("since_lesson"))
            fields = ReceptiveFields.from_state(arrays)
            if fields.predict(self._point)[0].shape != (self._count,):
                raise ValueError("it was learned on other joints")
        self.fields, self._since_lesson = fields, since_lesson


def save(path: Path, snapshot: modelfile.Arrays) -> None:
    """Write a snapshot. This touches no learner, so another thread may do it."""
    with suppress(OSError):  # If this fails, so does the write, which says why.
        path.parent.mkdir(parents=True, exist_ok=True)
    modelfile.save(path, KIND, {}, snapshot)


@compiled
def _place(signals: Floats, wraps: Flags, point: Floats) -> None:
    count, spare = len(wraps), 2 * len(wraps)
    for joint in range(count):
        point[joint] = angle = signals[POSITION, joint]
        point[count + joint] = _DIRECTION * np.tanh(signals[VELOCITY, joint] / 0.02)
        if wraps[joint]:
            point[joint], point[spare] = np.cos(angle), np.sin(angle)
            spare += 1
