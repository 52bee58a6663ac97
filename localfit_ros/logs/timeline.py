"""Find the period, the gaps and the restarts in a log's time stamps."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints

GAP_PERIODS = 5  # An interval of more than this many periods is a gap.
SHORTEST_GAP = 0.03  # Seconds. A fast logger on a busy machine often stalls for this long.
JITTER_PERIODS = 1.5  # Two swapped messages make time go back by one period, which is no restart.
LONGEST_BURST = 32  # The most rows that a driver is expected to stamp in one batch.


def usual_period(time: Floats) -> float:
    """Return the median positive interval between time stamps, or 0 if time never advances."""
    intervals = np.diff(time[np.isfinite(time)])
    forward = intervals[intervals > 0]
    return float(np.quantile(forward, 0.5, method="lower")) if len(forward) else 0.0


def is_continuous(intervals: Floats, period: float) -> Flags:
    """Return a mask of the `intervals` between time stamps that are not a gap or a clock restart.

    `period` is the log's usual sample period. An interval is a gap if it is many periods long, and
    a restart if it is negative by more than jitter explains. Both arguments are in seconds.
    """
    longest = max(GAP_PERIODS * period, SHORTEST_GAP)
    return (intervals >= -JITTER_PERIODS * period) & (intervals <= longest)


def continuous_segments(time: Floats) -> list[Ints]:
    """Split (n,) time stamps at gaps and clock restarts, and return each segment's indices.

    A stamp that is not later than all the earlier ones in its segment is left out.
    """
    breaks = np.flatnonzero(~is_continuous(np.diff(time), usual_period(time))) + 1
    segments = np.split(np.arange(len(time)), breaks) if len(time) else []
    return [
        rows[np.diff(np.maximum.accumulate(time[rows]), prepend=-np.inf) > 0] for rows in segments
    ]


def without_bursts(time: Floats) -> Floats:
    """Return evenly spread time stamps, if a driver stamped its samples in batches.

    Stamps that are not bunched together are returned unchanged.
    """
    if len(time) <= 2 * LONGEST_BURST:
        return time
    steps = np.diff(time)
    period = np.median(time[LONGEST_BURST:] - time[:-LONGEST_BURST]) / LONGEST_BURST
    if not np.median(steps) < period / 4:
        return time
    kernel = np.bartlett(2 * LONGEST_BURST + 1) / LONGEST_BURST
    runs = np.split(time, np.flatnonzero((steps < -period) | (steps > LONGEST_BURST * period)) + 1)
    padded = (np.pad(run - run[0], LONGEST_BURST, "reflect", reflect_type="odd") for run in runs)
    evened = (np.convolve(one, kernel, "valid") for one in padded)
    return np.concatenate([run[0] + even for run, even in zip(runs, evened, strict=True)])
