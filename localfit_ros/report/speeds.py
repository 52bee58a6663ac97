"""Summarises torque against speed in bins, for the friction charts."""

from collections.abc import Callable, Iterator

import numpy as np

from localfit_ros.arrays import Floats

_BINS = 24  # In each direction.
_FEWEST = 5  # The rows that a bin needs to be drawn.
_SPARSE_SHARE = 0.1  # Of the rows that a range of speed would have if they were spread evenly.


def by_speed(speed: Floats, values: Floats, statistic: Callable[..., float] = np.mean) -> Floats:
    """Return a statistic of the (n,) values in each bin of speed, or NaN if it has too few rows.

    The bins narrow towards zero speed, where friction changes fastest. The bin at zero stays empty,
    so that a plotted line breaks between the two directions.
    """
    bins = np.ceil(_BINS * np.sqrt(abs(speed) / abs(speed).max(initial=1e-9))) * np.sign(speed)
    groups = (values[bins == number] for number in range(-_BINS, _BINS + 1))
    return np.array([statistic(one) if len(one) >= _FEWEST else np.nan for one in groups])


def sparse_ranges(learned: Floats, shown: Floats) -> Iterator[tuple[float, float]]:
    """Return the ranges of speed that have few `learned` rows, over the span of both sets."""
    edges = np.histogram_bin_edges(np.concatenate([learned, shown]), 2 * _BINS)
    counts, _ = np.histogram(learned, edges)
    sparse = counts < max(_FEWEST, _SPARSE_SHARE * len(learned) / max((counts > 0).sum(), 1))
    changes = edges[np.flatnonzero(np.diff(sparse, prepend=False, append=False))].tolist()
    return zip(changes[::2], changes[1::2], strict=True)
