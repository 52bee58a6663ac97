"""A fitted gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.gate.space import GateSpace
from localfit_ros.learn.neighbours.index import NeighbourIndex

_NO_TRUST = 1.5  # Times the limit.


class Familiarity(NamedTuple):
    """How far one input is from known ground."""

    distance: float
    familiar: bool
    trust: float
    blame: str


@dataclass
class Gate:
    """Known points, and how far from them is still familiar."""

    space: GateSpace
    known: NeighbourIndex
    limit: float
    held_out: Floats  # The distances that the limit was calibrated on.
    logs: list[str]
    notes: list[str]
    layout: Mapping[str, Any] = field(default_factory=dict)  # Of its CSV logs, as in JointLog.

    def check(self, values: Floats) -> list[Familiarity]:
        """A verdict on each row of (n, inputs) values. Unusable ones are infinitely far."""
        faults = self.space.unusable(values)
        points = self.space.points(values[faults < 0])
        distances, rows = self.known.search(points, 1)
        found = zip(distances[:, 0].tolist(), points - self.known.points[rows[:, 0]], strict=True)
        results = []
        for fault in faults.tolist():
            if fault >= 0:
                results.append(Familiarity(np.inf, False, 0.0, self.space.names[fault]))
                continue
            distance, offset = next(found)
            trust = min(max((_NO_TRUST - distance / self.limit) / (_NO_TRUST - 1), 0.0), 1.0)
            results.append(
                Familiarity(distance, distance <= self.limit, trust, self.space.blame(offset))
            )
        return results

    def distances(self, values: Floats) -> Floats:
        """The distance alone, for each row of usable values."""
        return self.known.search(self.space.points(values), 1)[0][:, 0]

    def coverage(self) -> float:
        """The share of random inputs, within the range of the known ones, that are familiar."""
        random = np.random.default_rng(0)
        known = self.known.points
        points = random.uniform(known.min(axis=0), known.max(axis=0), (2000, known.shape[1]))
        # Angles that wrap, and rotations, fill a curved surface and not a box.
        curved = self.space.curved()
        points[:, curved] = known[random.integers(len(known), size=len(points))][:, curved]
        return float(np.mean(self.known.search(points, 1)[0] <= self.limit))
