"""Run a distance gate on a stream of messages, with hysteresis and timeouts.

In teaching mode, incoming inputs are added to the gate's training data. Time comes only from the
messages' stamps, and never from a clock.
"""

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
    """Checks whether each message in a stream is close to a distance gate's training data.

    Args:
        gate: The fitted gate.
        timeout: A joint with no new time stamp for this many seconds makes the input unfamiliar.
        hysteresis: Once an input is unfamiliar, its distance must fall this fraction below the
            gate's limit before it counts as familiar again.

    Attributes:
        teaching: While this is true, incoming inputs are added to the training data.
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
        """Store a joint state, and return how far the arm now is from the training data.

        The result is None if the message contains none of the gate's joints. `stamp` is in seconds,
        and `position` and `velocity` are in the order of `names`.
        """
        if not self.latest.concerns(names):
            return None
        self.latest.advance(stamp, names, position, velocity)
        return self._with_hysteresis(self._fresh().ravel()[: len(self.gate.space.names)])

    def on_vector(self, stamp: float, values: Values) -> Familiarity:
        """Return how far one Cartesian pose or input vector is from the training data.

        `stamp` is in seconds, and `values` is in the order of the gate's inputs.
        """
        return self.on_named_vector(stamp, self.gate.space.names, values)

    def on_named_vector(self, stamp: float, names: Sequence[str], values: Values) -> Familiarity:
        """Return how far one vector of named values is from the training data.

        `stamp` is in seconds. `names` may be in any order, but a missing or extra name makes the
        input unfamiliar.
        """
        self.latest.values[:] = np.nan
        self.latest.advance(stamp, names, values)
        if extra := [name for name in names if name not in self.gate.space.names]:
            return SILENCE._replace(blame=extra[0])
        return self._with_hysteresis(self._fresh()[0])

    def expire(self) -> Familiarity:
        """Mark every input as stale because messages have stopped, and return "unfamiliar"."""
        self.latest.expire()
        return SILENCE

    def arm_state(self) -> Floats | None:
        """Return the arm's latest joint positions and velocities, as the rows of a (2, J) array.

        The result is None if any position is stale or invalid. An unknown velocity is NaN.
        """
        state = self._fresh()
        state[~(abs(state) <= LARGEST_VALUE)] = np.nan
        return None if np.isnan(state[0]).any() else state

    def save_taught(self, path: Path) -> int:
        """Append the training points added in teaching mode to the gate file at `path`.

        Returns:
            The number of points written. Points that were saved earlier are not written again.

        Raises:
            FileError: The file now holds a gate with different inputs, or cannot be read or
                written.
        """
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
        """Check one input against the gate, with a tighter limit if the last one was unfamiliar.

        The tighter distance limit keeps the result from flickering near the boundary. While
        `teaching` is set, the input is also added to the training data, unless a training point is
        already very close to it.
        """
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
