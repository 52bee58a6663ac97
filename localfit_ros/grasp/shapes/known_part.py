"""Uses a known part's earlier grasp attempts to score grasps on a new point cloud of that part.

The attempts also reveal what a camera cannot see: the part's centre of mass and slipperiness. A
grasp's *frame* has shape (4, 3): the closing, sideways and approach directions, and then the point
between the fingertips, all relative to the support plane.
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
    """A part's n earlier grasp attempts, transformed onto a new point cloud of that part.

    A symmetric part aligns with the cloud in several ways, so one attempt can have several possible
    poses. There are m poses in all.

    Attributes:
        rows: The attempts' indices in the `ShapeIndex`, newest first, with shape (n,).
        frames: Each pose's three gripper axes and fingertip midpoint, with shape (m, 4, 3).
        owners: Which of the n attempts each pose belongs to, with shape (m,).
        shares: Entry (i, j) is the probability that attempt j was made at pose i. The shape is (m,
            n).
        label: The object label of the stored point cloud that aligns best.
    """

    rows: Ints
    frames: Floats
    owners: Ints
    shares: Floats
    label: str


def hidden_mass_prior(
    solid: Solid, frames: Floats, odds: Floats, lever_weight: float, shares: Floats, held: Flags
) -> Floats:
    """Predict grasps' success on a part, inferring its centre of mass and slipperiness.

    A camera shows neither property, so the prediction averages over many guesses at both. Each
    guess is weighted by how well it explains the part's earlier attempts. For example, a slip in
    the middle and another at one end suggest that the other end is heavy.

    Args:
        solid: The part's surface in the new point cloud, plus an estimate of its hidden side.
        frames: The m gripper poses at which the earlier attempts may have been made, followed by
            the poses of the c candidate grasps. A pose is three axes and a fingertip midpoint, so
            the shape is (m + c, 4, 3).
        odds: The log odds of success that a logistic regression on geometry gives each pose, with
            shape (m + c,). They leave out the term for the lever arm of the part's weight.
        lever_weight: The logistic regression's coefficient for that term.
        shares: The probability that each of n attempts was made at each pose, with shape (m, n).
        held: Whether each attempt succeeded, with shape (n,).

    Returns:
        The candidates' success probabilities, with shape (c,).
    """
    flat = solid.points[:, :2] - solid.centre[:2]
    length = solid.descriptor[0] * np.linalg.eigh(flat.T @ flat)[1][:, -1]
    centres = solid.centre[:2] + np.outer(np.append(0, tuned.MASS_OFFSETS), length)
    arms = centres[:, None] - frames[:, 3, :2]
    levers = abs(arms[..., 0] * frames[:, 0, 1] - arms[..., 1] * frames[:, 0, 0])
    # The first hypothesis is a uniform density, and each of the others has one heavy spot.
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
    """Return the similarity in position and orientation of each of n grasps to each of m others.

    Each grasp is given as its three axes and its fingertip midpoint, with shape (4, 3). The result
    has shape (n, m), and is 1 for identical grasps and 0 for distant ones. Swapping the two fingers
    makes no difference.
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
