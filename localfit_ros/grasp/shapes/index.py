"""The outcomes of a store with a hand: its views by their descriptors, and the vote."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.grasp.outcomes import COLUMNS, Outcomes
from localfit_ros.grasp.shapes.features import DESCRIPTOR
from localfit_ros.grasp.shapes.registration import Fits, Target
from localfit_ros.grasp.shapes.vote import ShapeVote
from localfit_ros.learn.growing import GrowingArray
from localfit_ros.learn.neighbours.index import NeighbourIndex

# How much each number of a descriptor varies between views of one part: a share of it, and in m.
_NOISE, _LEAST_NOISE = np.array([0.03, 0.04, 0.01, 0.03, 0.02, 0.03]), 0.0005
_FARTHEST = 6.5  # In those units. No view beyond it could fit.
_NEWEST, _NEAREST, _NEAREST_HELD = 14, 8, 4  # Views that are registered.
_ENOUGH = 10
_RECENT_TRIES = 2000
_TRIES_PER_VIEW = 128


class Match(NamedTuple):
    """A stored view that is of the same part, resting in the same way."""

    rows: Ints  # Its outcomes.
    fits: Fits


class ShapeIndex:
    """Rows are in order of time, and then in that of `add`."""

    def __init__(self, outcomes: Outcomes) -> None:
        outcomes = outcomes.in_order()
        self.schema = outcomes.schema
        self._columns = {name: GrowingArray(getattr(outcomes, name)[:0]) for name in COLUMNS}
        self._rows: dict[bytes, list[int]] = {}
        self._all, self._held = _ViewIndex(), _ViewIndex()
        self._extend(outcomes)
        self.vote = ShapeVote(features_of(outcomes), outcomes.held, objects_of(outcomes))

    def __len__(self) -> int:
        return len(self._columns["held"].rows)

    @property
    def outcomes(self) -> Outcomes:
        """All that is known."""
        return Outcomes(self.schema, *(column.rows for column in self._columns.values()))

    def add(self, outcomes: Outcomes) -> None:
        """Count these outcomes from the next proposal on."""
        self._extend(outcomes := outcomes.in_order())
        self.vote.add(features_of(outcomes), outcomes.held)

    def matches(self, descriptor: Floats, target: Target) -> list[Match]:
        """The stored views that fit tightly, the best first.

        The newest of about this descriptor come first, as the part may have changed. If they are
        too few, the nearest follow, and the nearest with a hold, which slips could crowd out.
        """
        point, outcomes = _points(descriptor[None]), self.outcomes
        recent = outcomes.rows(slice(-_RECENT_TRIES, None))
        near = np.linalg.norm(_points(recent.values[:, : len(DESCRIPTOR)]) - point, axis=1)
        newest = list(dict.fromkeys(recent.views[near < _FARTHEST][::-1]))[:_NEWEST]
        found = self._register(newest, target)
        if len(found) < _ENOUGH or not any(outcomes.held[one.rows].any() for one in found):
            nearest = self._all.nearest(point, _NEAREST) + self._held.nearest(point, _NEAREST_HELD)
            found += self._register([v for v in dict.fromkeys(nearest) if v not in newest], target)
        return sorted(found, key=lambda one: one.fits.cost)

    def _register(self, views: list[bytes], target: Target) -> list[Match]:
        tried = ((self._rows[view][-_TRIES_PER_VIEW:], target.register(view)) for view in views)
        return [Match(np.array(rows), fits) for rows, fits in tried if len(fits.shares)]

    def _extend(self, outcomes: Outcomes) -> None:
        for place, view in enumerate(outcomes.views):
            self._rows.setdefault(view, []).append(len(self) + place)
        for name, column in self._columns.items():
            column.extend(getattr(outcomes, name))
        self._all.add(outcomes)
        self._held.add(outcomes.rows(outcomes.held))


class _ViewIndex:
    """Views by their descriptors, each once."""

    def __init__(self) -> None:
        self._index = NeighbourIndex(np.empty((0, len(DESCRIPTOR))))
        self._views: list[bytes] = []
        self._known: set[bytes] = set()

    def add(self, outcomes: Outcomes) -> None:
        new = {view: row for row, view in enumerate(outcomes.views) if view not in self._known}
        self._index.add(_points(outcomes.values[list(new.values()), : len(DESCRIPTOR)]))
        self._views += new
        self._known.update(new)

    def nearest(self, point: Floats, count: int) -> list[bytes]:
        (distances,), (rows,) = self._index.search(point, count)
        return [self._views[row] for row in rows[distances < _FARTHEST]]


def features_of(outcomes: Outcomes) -> Floats:
    """The shape between the fingers, for each outcome."""
    return outcomes.values[:, len(DESCRIPTOR) : outcomes.schema.opening_column]


def objects_of(outcomes: Outcomes) -> Ints:
    """A number for each label. Outcomes with none go by their rough size."""
    sizes = np.rint(_points(outcomes.values[:, :3], _NOISE[:3]) * _NOISE[:3] / 0.3) @ (1, 1e3, 1e6)
    _, labels = np.unique(outcomes.labels, return_inverse=True)
    return np.where(outcomes.labels == "", -1 - sizes.astype(int), labels)


def _points(descriptors: Floats, noise: Floats = _NOISE) -> Floats:
    return np.asarray(np.log1p(descriptors * noise / _LEAST_NOISE) / noise)
