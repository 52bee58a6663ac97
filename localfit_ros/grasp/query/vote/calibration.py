"""How far to trust the forest, and how far is too far, measured on held-out objects."""

from typing import Any, NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query.history import History
from localfit_ros.grasp.query.records import UNNAMED
from localfit_ros.grasp.query.space import GraspSpace, distance_beyond_noise
from localfit_ros.grasp.query.vote.forest import TrainingGrasps
from localfit_ros.learn.neighbours.familiarity import familiar_limit
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import FOLDS

_USUAL_TRUST, _TRUST_SPREAD = 0.7, 0.6  # Before any is measured.
_FEW_GROUPS_ERROR = 1.5  # A few groups can agree by luck.
_SMOOTHING = 0.1  # A unanimous vote is not certain.
_SLOPES = np.linspace(0.01, 2.5, 50)  # Not zero, so that candidates can still be ranked.
_GRASPS_PER_GROUP = 4  # One object's grasps say no more of the next object than this many.
_LEAST_LIMITS = 0.25, 0.5  # Standard deviations.
_FARTHEST_SANE = 20.0  # Standard deviations, or times the median distance if that is more.
_FEW = 7  # With this many examples the limit is halved, and with fewer it is cut more.
_LIMIT_QUERIES, _LIMIT_NEIGHBOURS = 400, 256


def object_groups(history: History, objects: Ints) -> Ints:
    """For each of these objects, a number that the others of its label or family share."""
    rows = history.arrays.objects[objects]
    return np.where(rows["label"] == UNNAMED, -1 - rows["family"], rows["label"])


def grasp_groups(history: History) -> Ints:
    """What to hold out together: an object's grasps, or each alone if objects cannot be told."""
    arrays = history.arrays
    if arrays.object_steps.shape[1] or len(history.labels) > FOLDS:
        return object_groups(history, arrays.grasps["object"])
    return np.arange(len(arrays.grasps))


def base_rate(members: TrainingGrasps) -> float:
    """The mean hold rate, kept away from 0 and 1 while there are few objects."""
    rates = members.rates
    count = min(len(rates), _GRASPS_PER_GROUP * len(np.unique(members.groups)))
    return (count * float(rates.mean() if count else 0) + 1) / (count + 2)


class Trust(NamedTuple):
    """How far the forest's vote carries to a new object."""

    slope: float = _USUAL_TRUST  # Scales the vote's log odds about the base rate.
    measured: float = 0.0  # How much of that is measured and not assumed, from 0 to 1.


@compiled
def shrink_vote(vote: Any, base: Any, slope: float) -> Any:
    """The base rate, moved towards the vote by `slope` times their difference in log odds."""
    return 1 / (1 + (1 - base) / base * np.exp(-slope * _log_odds_ratio(vote, base)))


@compiled
def _log_odds_ratio(vote: Any, base: Any) -> Any:
    vote = base + (1 - _SMOOTHING) * (vote - base)
    return np.log(vote / (1 - vote) * (1 - base) / base)


def measure_trust(votes: Floats, members: TrainingGrasps) -> Trust:
    """The slope of hold rates on their held-out `votes`, as far as the groups agree on it."""
    voted = np.isfinite(votes)
    names, groups = np.unique(members.groups[voted], return_inverse=True)
    if (count := len(names)) < 3:
        return Trust()
    votes, rates = votes[voted], members.rates[voted]
    others = len(rates) - np.bincount(groups)
    base = ((rates.sum() - np.bincount(groups, rates)) / others)[groups]
    base = base.clip(0.02, 0.98)
    claimed = _log_odds_ratio(votes, base)
    if np.ptp(rates) == 0 or claimed @ claimed < 1e-9:
        return Trust()
    tried = np.array([shrink_vote(votes, base, slope) for slope in _SLOPES])
    best = ((tried - rates) ** 2).sum(axis=1).argmin()
    slope, chances = _SLOPES[best], tried[best]
    gradient = claimed * chances * (1 - chances)
    errors = np.bincount(groups, gradient * (rates - chances))
    variance = errors @ errors / (gradient @ gradient) ** 2 * count / (count - 2)
    variance += (_FEW_GROUPS_ERROR / count) ** 2
    measured = float(_TRUST_SPREAD**2 / (variance + _TRUST_SPREAD**2))
    slope = _USUAL_TRUST + measured * (slope - _USUAL_TRUST)
    return Trust(float(slope), measured)


class FamiliarLimits(NamedTuple):
    """The largest standardised distances that are familiar."""

    object: float
    grasp: float


def familiar_limits(
    index: NeighbourIndex, steps: Floats, objects: Ints, groups: Ints, space: GraspSpace
) -> FamiliarLimits:
    """How far nearly every point is from the nearest of another group, or of its own object.

    The arrays have a row for each indexed point.
    """
    if len(index) < 2:
        return FamiliarLimits(*_LEAST_LIMITS)
    asked = np.arange(len(index))[stride(len(index), _LIMIT_QUERIES)]
    rows = index.candidates(index.points[asked], _LIMIT_NEIGHBOURS)
    other = groups[rows] != groups[asked, None]
    own = (objects[rows] == objects[asked, None]) & ~other & (rows != asked[:, None])
    other[:, -1] = True

    def gaps(among: Flags, examples: int) -> Floats:
        if examples < 2:
            return np.zeros(2)
        found = among.any(axis=1)
        pairs = steps[asked[found]], steps[rows[found, among[found].argmax(axis=1)]]
        parts = _distances_between(*pairs, space.object_width, space.spread)
        # One record in the wrong unit has no say.
        whole = np.hypot(*parts.T)
        sane = parts[whole <= _FARTHEST_SANE * max(float(np.median(whole)), 1.0)]
        limits: Floats = np.array([familiar_limit(part) for part in sane.T])
        return limits / (1 + (_FEW / examples) ** 4)

    between, within = gaps(other, len(np.unique(groups))), gaps(own, own.any(axis=1).sum())
    return FamiliarLimits(*np.maximum(between, within).clip(_LEAST_LIMITS).tolist())


@compiled
def _distances_between(ones: Floats, others: Floats, width: int, spread: Floats) -> Floats:
    """The objects' and the grasps' distance, (n, 2), for each pair of rows in steps."""
    distances = np.empty((len(ones), 2))
    for row, one in enumerate(ones):
        distances[row, 0] = distance_beyond_noise(one[:width], others[row, :width], spread[:width])
        distances[row, 1] = distance_beyond_noise(one[width:], others[row, width:], spread[width:])
    return distances
