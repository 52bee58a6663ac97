"""Run a gate on a stream of inputs, with hysteresis, timeouts and teaching. It reads no clock."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.named import LARGEST_VALUE
from localfit_ros.robot.joints import DEFAULT_TIMEOUT, LatestJoints, Values

SILENCE = Familiarity(np.inf, False, 0.0, "")  # The result while no input arrives.
HYSTERESIS = 0.2

_TEACHING_SPACING = 0.2  # Teaching adds a point if it is this share of the limit from all others.


class GateMonitor:
    """Judges each message of one input stream against a gate.

    Args:
        gate: The fitted gate.
        timeout: The seconds after which a joint that has had no new stamp is unfamiliar.
        hysteresis: An unfamiliar input must come this share inside the limit to be familiar again.

    Attributes:
        teaching: While this is true, every input is added to the training data.
    """

    def __init__(
        self, gate: Gate, *, timeout: float = DEFAULT_TIMEOUT, hysteresis: float = HYSTERESIS
    ) -> None:
        self.gate = gate
        self.hysteresis = hysteresis
        self.teaching = False
        self._saved = len(gate.known)
        self._outside = False
        self.latest = LatestJoints(gate.space.joints, 2, timeout)

    def on_joint_state(
        self, stamp: float, names: Sequence[str], position: Values, velocity: Values
    ) -> Familiarity | None:
        """Return the result after one joint state, or None if it has none of the gate's joints."""
        if not self.latest.concerns(names):
            return None
        self.latest.advance(stamp, names, position, velocity)
        return self._with_hysteresis(self._fresh().ravel()[: len(self.gate.space.names)])

    def on_vector(self, stamp: float, values: Values) -> Familiarity:
        """Return the result for one pose or vector, given in the order of the gate's inputs."""
        return self.on_named_vector(stamp, self.gate.space.names, values)

    def on_named_vector(self, stamp: float, names: Sequence[str], values: Values) -> Familiarity:
        """Return the result for one vector, whose `names` must be exactly the gate's inputs."""
        self.latest.values[:] = np.nan
        self.latest.advance(stamp, names, values)
        if extra := [name for name in names if name not in self.gate.space.names]:
            return SILENCE._replace(blame=extra[0])
        return self._with_hysteresis(self._fresh()[0])

    def expire(self) -> Familiarity:
        """Mark every input as stale, because messages have stopped, and return the result."""
        self.latest.expire()
        return SILENCE

    def arm_state(self) -> Floats | None:
        """Return the (2, J) positions and velocities, or None if any position is unknown."""
        state = self._fresh()
        state[~(abs(state) <= LARGEST_VALUE)] = np.nan
        return None if np.isnan(state[0]).any() else state

    def save_taught(self, path: Path) -> int:
        """Add what has been taught to the gate in `path`, and return how many points that is."""
        taught = self.gate.known.points[self._saved :]
        if len(taught):
            kept = load_gate(path)  # Read again, as it may have been refitted meanwhile.
            if kept.space != self.gate.space:
                raise FileError(f"Nothing was added to {path}, as it now has other inputs.")
            kept.known.add(taught)
            save_gate(path, kept)
            self._saved += len(taught)
        return len(taught)

    def _fresh(self) -> Floats:
        """Return the latest positions and velocities, with NaN for those that are stale."""
        return np.where(self.latest.fresh, self.latest.values, np.nan)

    def _with_hysteresis(self, values: Values) -> Familiarity:
        """Judge one input, add it to the gate if teaching, and apply the hysteresis."""
        row = np.asarray(values)[None]
        (familiarity,) = self.gate.check_rows(row)
        if familiarity.distance == np.inf:
            return familiarity
        if self.teaching and familiarity.distance > _TEACHING_SPACING * self.gate.limit:
            self.gate.known.add(self.gate.space.points(row))
            familiarity = Familiarity(0.0, True, 1.0, familiarity.blame)
        threshold = self.gate.limit * (1 - self.hysteresis * self._outside)
        self._outside = familiarity.distance > threshold
        return familiarity._replace(familiar=not self._outside)
