"""What a field knows about one output: a line through the weighted means, and its error."""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr import pls, ridge
from localfit_ros.learn.lwpr.memory import Memory
from localfit_ros.learn.lwpr.settings import Settings

LARGEST = 1e100
"""A target beyond this is skipped like NaN, since its square could overflow."""

_RECENCY = 3.0  # Errors are averaged this much faster than samples: early ones are stale.
_MOST_SURPRISE = 10.0  # So that one outlier cannot collapse a field.
_SETTLED = 10.0  # The weight from which a line's errors say something about its field's size.


@compiled
def teach(
    memory: Memory, settings: Settings, k: int, x: Floats, y: Floats, w: float, room: Floats
) -> float:
    """Teach field `k` a sample that activates it by `w`, and return its surprise at the error.

    `room`, (2, d), is room to work in.
    """
    # Forgetting goes by activation, so a field keeps what it knows while samples land elsewhere.
    keep = settings.forgetting**w
    penalty = settings.ridge * settings.width**2
    offset, spare = room[0], room[1]
    surprise, judges = 0.0, 0
    for o in range(len(y)):
        if not abs(y[o]) < LARGEST:
            continue
        earlier = keep * memory.weight[k, o]
        total = memory.weight[k, o] = earlier + w
        share, rate = w / total, min(1.0, _RECENCY * w / total)
        slope = memory.slope[k, o]
        miss = rise = y[o] - memory.output_mean[k, o]
        memory.output_mean[k, o] += share * rise
        for j in range(len(x)):
            offset[j] = x[j] - memory.input_mean[k, o, j]
            memory.input_mean[k, o, j] += share * offset[j]
            miss -= slope[j] * offset[j]

        centred = share * earlier  # Welford's weight, for offsets from the means before they moved.
        if memory.faded.size:
            inverse = memory.inverse[k, o]
            leverage = ridge.observe(inverse, slope, offset, rise, centred, keep, spare)
            faded = 1 - keep * (1 - memory.faded[k, o])
            memory.faded[k, o] = ridge.restore(inverse, slope, faded, penalty, offset, spare)
        else:
            u, p, sums = memory.direction[k, o], memory.loading[k, o], memory.moments[k, o]
            used = memory.projections[k, o]
            leverage = pls.project(u, p, sums, used, offset, rise, centred, keep, rate, penalty)
            if total > _SETTLED:
                used = memory.projections[k, o] = pls.grow(sums, used)
            pls.collapse(u, p, sums, used, penalty, slope)

        # Far from the mean even a true line misses by more, which is no reason to shrink.
        noise = miss**2 / (1 + leverage)
        if total > _SETTLED and memory.noise[k, o] > 0:
            surprise += min(noise / memory.noise[k, o] - 1, _MOST_SURPRISE)
            judges += 1
        memory.error[k, o] += rate * (miss**2 - memory.error[k, o])
        memory.noise[k, o] += rate * (noise - memory.noise[k, o])
    return surprise / judges if judges else math.nan
