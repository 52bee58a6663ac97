"""What a field knows about one output: a line through the weighted means, and its error."""

import math

from localfit_ros.arrays import Floats
from localfit_ros.compiled import compiled
from localfit_ros.learn.lwpr import pls, ridge
from localfit_ros.learn.lwpr.settings import LwprSettings
from localfit_ros.learn.lwpr.state import FieldArrays

LARGEST = 1e100  # A target beyond this is skipped like NaN, since its square could overflow.

_RECENCY = 3.0  # Errors are averaged this much faster than samples: early ones are stale.
_MOST_SURPRISE = 10.0  # So that one outlier cannot collapse a field.
_SETTLED = 10.0  # The weight from which a line's errors say something about its field's size.


@compiled
def update_field(
    state: FieldArrays,
    settings: LwprSettings,
    k: int,
    x: Floats,
    y: Floats,
    w: float,
    scratch: Floats,
) -> float:
    """Teach field `k` a sample that activates it by `w`, and return its surprise at the error.

    `scratch`, (2, d), is room to work in.
    """
    # Forgetting goes by activation, so a field keeps what it knows while samples land elsewhere.
    keep = settings.forgetting**w
    penalty = settings.ridge * settings.width**2
    offset, spare = scratch[0], scratch[1]
    surprise, judged = 0.0, 0
    for o in range(len(y)):
        if not abs(y[o]) < LARGEST:
            continue
        earlier = keep * state.weight[k, o]
        total = state.weight[k, o] = earlier + w
        share, rate = w / total, min(1.0, _RECENCY * w / total)
        slope = state.slope[k, o]
        miss = rise = y[o] - state.output_mean[k, o]
        state.output_mean[k, o] += share * rise
        for j in range(len(x)):
            offset[j] = x[j] - state.input_mean[k, o, j]
            state.input_mean[k, o, j] += share * offset[j]
            miss -= slope[j] * offset[j]

        centred = share * earlier  # Welford's weight, for offsets from the means before they moved.
        if state.faded.size:
            inverse = state.inverse[k, o]
            leverage = ridge.observe(inverse, slope, offset, rise, centred, keep, spare)
            faded = 1 - keep * (1 - state.faded[k, o])
            state.faded[k, o] = ridge.restore(inverse, slope, faded, penalty, offset, spare)
        else:
            u, p, sums = state.direction[k, o], state.loading[k, o], state.moments[k, o]
            used = state.projections[k, o]
            line = pls.Projections(u, p, sums, used)
            leverage = pls.project(line, offset, rise, centred, keep, rate, penalty)
            if total > _SETTLED:
                used = state.projections[k, o] = pls.grow(sums, used)
            pls.collapse(pls.Projections(u, p, sums, used), penalty, slope)

        # Far from the mean even a true line misses by more, which is no reason to shrink.
        noise = miss**2 / (1 + leverage)
        if total > _SETTLED and state.noise[k, o] > 0:
            surprise += min(noise / state.noise[k, o] - 1, _MOST_SURPRISE)
            judged += 1
        state.error[k, o] += rate * (miss**2 - state.error[k, o])
        state.noise[k, o] += rate * (noise - state.noise[k, o])
    return surprise / judged if judged else math.nan
