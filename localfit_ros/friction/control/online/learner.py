"""Learns the torque that the fitted friction model still misses, while the arm runs.

The method is locally weighted projection regression (LWPR).
"""

from copy import copy
from pathlib import Path
from threading import Lock

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.compiled import compiled
from localfit_ros.errors import FileError
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.online.format import Checkpoint, file_name, load_checkpoint
from localfit_ros.friction.curves import POSITION, VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.lwpr.fields import ReceptiveFields
from localfit_ros.urdf import moving_joints


class OnlineLearner:
    """Learns online, by local regression (LWPR), the torque that the fitted model misses.

    The inputs are all joints' positions and directions of motion. The output is a torque for each
    joint.
    """

    def __init__(self, model: FrictionModel) -> None:
        self.frozen = False
        self.updates = 0
        self._changing = Lock()
        self._count = len(model.joints)
        self._scale = np.where(model.expected_error > 0, model.expected_error, 1.0)
        described = moving_joints(model.source.urdf)
        self._wraps = np.array(
            [name in described and described[name].continuous for name in model.joints]
        )
        self._point = np.zeros(2 * self._count + int(self._wraps.sum()))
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
            width=constants.FIELD_WIDTH,
            forgetting=constants.FORGETTING,
            learn_widths=False,
            ridge=constants.RIDGE,
        )
        self.updates += 1

    def predict(self, signals: Floats) -> Floats:
        """Return the learned torque to add to each joint, in N m, for one state of the arm.

        The torque fades to zero far from the states that were learned from. `signals` holds the
        joints' positions and velocities, with shape (SIGNALS, J). The state is remembered for
        `learn`.
        """
        if not _encode_input(signals, self._wraps, self._point):
            return np.zeros(self._count)
        mean, _, coverage = self.fields.predict(self._point)
        full = constants.FULL_COVERAGE
        return mean * self._scale * min(max((coverage / full - full) / (1 - full), 0.0), 1.0)

    def predict_many(self, signals: Floats) -> Floats:
        """Return the learned torque in N m, with shape (n, J), for each of n states in `signals`.

        This works on a copy of the learner, so another thread may go on learning meanwhile.
        """
        snapshot = copy(self)
        with self._changing:
            snapshot.fields = ReceptiveFields.from_state(self.fields.state())
        snapshot._point = self._point.copy()
        return np.array([snapshot.predict(state) for state in signals])

    def learn(self, residual: Floats, step: float) -> None:
        """Train on the torque that the fitted model missed in the state last passed to `predict`.

        The sample is skipped while learning is frozen, or if the last update was very recent.

        Args:
            residual: The missed torque of each joint, in N m. NaN skips a joint.
            step: The seconds since the previous control step.
        """
        self._since_update += step
        if not self.frozen and self._since_update >= constants.UPDATE_PERIOD:
            with self._changing:
                self.fields.update(self._point, residual / self._scale)
            self._since_update = 0.0
            self.updates += 1

    def checkpoint(self) -> Checkpoint:
        """Return a copy of everything that has been learned."""
        return Checkpoint(self.fields.state(), self._since_update)

    def restore(self, path: Path) -> None:
        """Replace the learner's state with the one that is saved in a checkpoint file.

        Raises:
            FileError: The file is damaged, or was learned on another arm.
        """
        checkpoint = load_checkpoint(path)
        try:
            fields = ReceptiveFields.from_state(checkpoint.fields)
            if fields.predict(self._point)[0].shape != (self._count,):
                raise ValueError("it was learned on other joints")
        except ValueError as error:
            raise FileError(f"{path} is damaged, or was learned on another arm.") from error
        self.fields, self._since_update = fields, checkpoint.since_update


@compiled
def _encode_input(signals: Floats, wraps: Flags, point: Floats) -> bool:
    """Write the online learner's input vector into `point`, and return whether it is all finite.

    The vector holds each joint's position and direction of motion, from `signals`. `wraps` flags
    the continuous joints, whose position is encoded as a cosine and a sine.
    """
    count, spare = len(wraps), 2 * len(wraps)
    for joint in range(count):
        point[joint] = angle = signals[POSITION, joint]
        point[count + joint] = constants.DIRECTION_DISTANCE * np.tanh(
            signals[VELOCITY, joint] / constants.SLOW_SPEED
        )
        if wraps[joint]:
            point[joint], point[spare] = np.cos(angle), np.sin(angle)
            spare += 1
    return bool(np.isfinite(point).all())
