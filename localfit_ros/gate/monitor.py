"""The gate on a stream of inputs: hysteresis, silence and teaching. It reads no clock."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from localfit_ros.errors import FileError
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.gate.model import Gate, Verdict
from localfit_ros.joints import LatestJoints, StampClock, Values

SILENCE = Verdict(np.inf, False, 0.0, "")

_TEACHING_SPACING = 0.2  # Times the limit.
_UNSTAMPED_STEP = 0.01


class Monitor:
    """Follows one input. Once unfamiliar, it must come well inside the limit to be familiar."""

    def __init__(self, gate: Gate, *, timeout: float = 0.1, hysteresis: float = 0.2) -> None:
        self.gate = gate
        self.timeout, self.hysteresis = timeout, hysteresis
        self.teaching = False
        self._saved = len(gate.known)
        self.clock = StampClock(timeout, _UNSTAMPED_STEP)
        self._outside = False
        self._latest = LatestJoints(gate.space.joints, 2)

    def see_joints(
        self, stamp: float, names: Sequence[str], position: Values, velocity: Values
    ) -> Verdict | None:
        """The verdict after one joint state, or None if it is about other joints."""
        if not self._latest.concerns(names):
            return None
        self.clock.advance(stamp)
        self._latest.update(self.clock.now, names, position, velocity)
        fresh = self._latest.seen >= self.clock.now - self.timeout
        values = np.where(fresh, self._latest.values, np.nan)
        return self._judge(values.ravel()[: len(self.gate.space.names)])

    def see(self, stamp: float, values: Values) -> Verdict:
        """The verdict on one pose or vector, in the order of the gate's inputs."""
        self.clock.advance(stamp)
        return self._judge(values)

    def see_named(self, stamp: float, names: Sequence[str], values: Values) -> Verdict:
        """The verdict on one vector whose names must be exactly the gate's inputs."""
        wanted = self.gate.space.names
        self._latest.values[:] = np.nan
        self._latest.update(0.0, names, values, ())
        if extra := [name for name in names if name not in wanted]:
            self.clock.advance(stamp)
            return SILENCE._replace(blame=extra[0])
        return self.see(stamp, self._latest.values[0])

    def expire(self) -> Verdict:
        """The verdict on silence."""
        self._latest.seen[:] = -np.inf
        return SILENCE

    def save_taught(self, path: Path) -> int:
        """Add what has been taught to the gate in `path`, and return how many points that is."""
        taught = self.gate.known.points[self._saved :]
        if len(taught):
            kept = load_gate(path)  # Read again, as it may have been refitted meanwhile.
            if kept.space != self.gate.space:
                raise FileError(
                    f"{path} is now a gate on other inputs, so nothing was added to it."
                )
            kept.known.add(taught)
            save_gate(path, kept)
            self._saved += len(taught)
        return len(taught)

    def _judge(self, values: Values) -> Verdict:
        row = np.asarray(values)[None]
        (verdict,) = self.gate.check(row)
        if verdict.distance == np.inf:
            return verdict
        if self.teaching and verdict.distance > _TEACHING_SPACING * self.gate.limit:
            self.gate.known.add(self.gate.space.points(row))
            verdict = Verdict(0.0, True, 1.0, verdict.blame)
        threshold = self.gate.limit * (1 - self.hysteresis * self._outside)
        self._outside = verdict.distance > threshold
        return verdict._replace(familiar=not self._outside)
