"""Where the stamps of a log run on, and where they break off."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints

GAP_PERIODS = 5
SHORTEST_GAP = 0.03  # s; a fast logger on a busy machine stalls for this long
JITTER_PERIODS = 1.5  # two swapped messages step back by one period
LONGEST_BURST = 32  # rows


def usual_period(time: Floats) -> float:
    """The median step forward, in seconds, or 0 if there is none."""
    steps = np.diff(time[np.isfinite(time)])
    forward = steps[steps > 0]
    return float(np.quantile(forward, 0.5, method="lower")) if len(forward) else 0.0


def runs_on(steps: Floats, period: float) -> Flags:
    """Which steps in time are neither a gap nor a restart."""
    longest = max(GAP_PERIODS * period, SHORTEST_GAP)
    return (steps >= -JITTER_PERIODS * period) & (steps <= longest)


def unbroken_runs(time: Floats) -> list[Ints]:
    """Indices of each run between gaps and restarts, without stamps that fail to advance."""
    if not len(time):
        return []
    breaks = np.flatnonzero(~runs_on(np.diff(time), usual_period(time))) + 1
    return [run[_advances(time[run])] for run in np.split(np.arange(len(time)), breaks)]


def without_bursts(time: Floats) -> Floats:
    """Even stamps, if a driver read its samples in batches and stamped each batch at once."""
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


def _advances(time: Floats) -> Flags:
    return np.diff(np.maximum.accumulate(time), prepend=-np.inf) > 0
