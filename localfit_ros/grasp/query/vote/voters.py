"""The stored outcomes behind a vote, by their weight in it."""

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query.records import NONE
from localfit_ros.learn.neighbours.scan import keep_sorted

_HASH = 40_503


@compiled
def heaviest_voters(rows: Ints, weights: Floats, named: Ints) -> tuple[int, float]:
    """Fill `named` with the rows that weigh most in all, heaviest first.

    Returns how many there were to name, and the effective number of voters.
    """
    slots = 16
    while slots < 2 * len(rows):
        slots *= 2
    voters, totals = np.full(slots, NONE, dtype=np.int32), np.zeros(slots)
    used, count = np.empty(slots, dtype=np.int32), 0
    for place in range(len(rows)):
        slot = rows[place] * _HASH & (slots - 1)
        while (voters[slot] != NONE) & (voters[slot] != rows[place]):
            slot = (slot + 1) & (slots - 1)
        used[count] = slot
        count += voters[slot] == NONE
        voters[slot] = rows[place]
        totals[slot] += weights[place]

    heaviest, total, squares = np.zeros(len(named)), 0.0, 0.0  # Negated, to sort them.
    for slot in used[:count]:
        weight = totals[slot]
        total, squares = total + weight, squares + weight**2
        if -weight < heaviest[-1]:
            keep_sorted(heaviest, named, -weight, voters[slot])
    return int(np.count_nonzero(heaviest)), total**2 / squares if squares else 0.0
