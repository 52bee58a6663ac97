"""Places a known part's earlier attempts on a new view of it, and infers what the part hides.

A grasp's *frame* has shape (4, 3): the closing, sideways and approach directions, and then the
point between the fingertips, all relative to the support plane.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled
from localfit_ros.grasp.query import constants as tuned
from localfit_ros.grasp.shapes.prior import lever_term
from localfit_ros.grasp.shapes.solid import Solid


class PlacedAttempts(NamedTuple):
    """A part's n earlier attempts, newest first, at m places on a new view.

    A symmetric part fits a view in several ways, so one attempt can have several places.
    """

    rows: Ints  # (n,): the attempts' rows in the index.
    frames: Floats  # (m, 4, 3)
    owners: Ints  # (m,): which of the n attempts each place belongs to.
    shares: Floats  # (m, n): the probability that an attempt was at a place.
    label: str  # Of the stored view that fits best.


def hidden_mass_prior(
    solid: Solid, frames: Floats, odds: Floats, lever_weight: float, shares: Floats, held: Flags
) -> Floats:
    """Return hold probabilities that allow for a part's unseen centre of mass and slipperiness.

    Each guess at those two is weighted by how well it explains the part's attempts. So a slip in
    the middle and another at one end point to the other end.

    Args:
        solid: The part in the new view.
        frames: The m places of the attempts and then the c candidates, with shape (m + c, 4, 3).
        odds: The log odds that shape gives each of those, leaving out its lever, shape (m + c,).
        lever_weight: The coefficient of `lever_term` in the shape prior.
        shares: The probability that each of n attempts was at each place, with shape (m, n).
        held: The attempts' outcomes, with shape (n,).

    Returns:
        The candidates' probabilities, with shape (c,).
    """
    flat = solid.points[:, :2] - solid.centre[:2]
    length = solid.descriptor[0] * np.linalg.eigh(flat.T @ flat)[1][:, -1]
    centres = solid.centre[:2] + np.outer(np.append(0, tuned.MASS_OFFSETS), length)
    arms = centres[:, None] - frames[:, 3, :2]
    levers = abs(arms[..., 0] * frames[:, 0, 1] - arms[..., 1] * frames[:, 0, 0])
    # The first guess is that the part is as it looks, and the others that it has a heavy spot.
    costs = np.vstack(
        [lever_weight * lever_term(levers[:1], solid.size), -tuned.LEVER_COST * levers[1:]]
    )
    probabilities = np.vstack([expit(odds + costs + shift) for shift in tuned.SLIPPERINESS])

    heavy = np.full(len(levers) - 1, (1 - tuned.AS_IT_LOOKS) / (len(levers) - 1))
    before = (
        np.log(np.append(tuned.AS_IT_LOOKS, heavy)) - np.square(tuned.SLIPPERINESS)[:, None] / 4
    )
    expected = probabilities[:, : len(shares)] @ shares
    likelihoods = np.where(held, expected, 1 - expected).clip(tuned.LEAST_PROBABILITY)
    weights = softmax(before.ravel() + np.log(likelihoods).sum(axis=1))
    return np.asarray(weights @ probabilities[:, len(shares) :])


@compiled
def closeness(ones: Floats, others: Floats) -> Floats:
    """Return how alike each of n frames is to each of m others, from 0 to 1, with shape (n, m).

    A grasp is the same as itself with the fingers swapped.
    """
    alike = np.zeros((len(ones), len(others)))
    for row, one in enumerate(ones):
        for place, other in enumerate(others):
            squared = closing = approach = 0.0
            for axis in range(3):
                offset = 0.0
                for column in range(3):
                    offset += one[axis, column] * (other[3, column] - one[3, column])
                squared += (offset / tuned.GRASP_SHIFTS[axis]) ** 2
                closing += one[0, axis] * other[0, axis]
                approach += one[2, axis] * other[2, axis]
            squared += 2 * (2 - abs(closing) - approach) / tuned.GRASP_TURN**2
            alike[row, place] = np.exp(-squared / 2) if squared < 20 else 0.0
    return alike
