"""Torque against speed, summarised in bins."""

from collections.abc import Iterator

import numpy as np

from localfit_ros.arrays import Floats

_BINS = 24  # In each direction.
_FEWEST = 5  # Rows, for a bin to be drawn.
_SPARSE_SHARE = 0.1  # Of the rows that a stretch of speed would have if they were spread evenly.


class SpeedBins:
    """Bins that narrow towards rest, where friction bends most, and that never span it."""

    def __init__(self, speed: Floats) -> None:
        steps = np.ceil(_BINS * np.sqrt(abs(speed) / abs(speed).max(initial=1e-9))) * np.sign(speed)
        # Bin 0 is rest. It stays empty, and its NaN breaks a line between the directions.
        rows = (np.flatnonzero(steps == step) for step in range(-_BINS, _BINS + 1))
        self._rows = [found if len(found) >= _FEWEST else None for found in rows]
        self.speed = self.mean(speed)

    def mean(self, values: Floats) -> Floats:
        """The mean in each bin. NaN where there are too few rows."""
        return np.array([np.nan if rows is None else values[rows].mean() for rows in self._rows])

    def quantile(self, values: Floats, share: float) -> Floats:
        """The value that this share of each bin lies below."""
        return np.array(
            [np.nan if rows is None else np.quantile(values[rows], share) for rows in self._rows]
        )


def thin_stretches(learned: Floats, shown: Floats) -> Iterator[tuple[float, float]]:
    """The stretches of speed, over the range of both sets, that have few `learned` rows."""
    edges = np.histogram_bin_edges(np.concatenate([learned, shown]), 2 * _BINS)
    counts, _ = np.histogram(learned, edges)
    thin = counts < max(
        _FEWEST, _SPARSE_SHARE * len(learned) / (int(np.count_nonzero(counts)) or 1)
    )
    changes = edges[np.flatnonzero(np.diff(thin, prepend=False, append=False))].tolist()
    return zip(changes[::2], changes[1::2], strict=True)
