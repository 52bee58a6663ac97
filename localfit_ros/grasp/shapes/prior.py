"""A logistic regression that predicts grasp success from the geometry between the fingers.

It gives the prior probability of a grasp on a point cloud, before that grasp's own attempts count.
An empty store uses the weights here. Each store then fits its own, starting from these.
"""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.shapes.features import Shape

_WEIGHTS = {
    # Fitted by bench/shape_prior.py, which lifts generated shapes in simulation.
    "constant": 3.9,
    "lever": -0.8,
    "side lever": -0.3,
    "bulk": -0.9,
    "wedge": -1.2,
    "twist": -0.2,
    "taper": -1.5,
    "shallow": -0.3,
    "contact": 2.5,
    "overhang": -0.6,
    "hang": -0.1,
    # Set by judgement, since that simulation has no calibration error and no known collisions.
    "unseen": -0.3,
    "tight": -0.7,
    "tilt": -0.4,
    "collides": -4.0,
    "empty": -6.0,
    "off centre": -0.7,
}
NAMES, WEIGHTS = tuple(_WEIGHTS), np.array(list(_WEIGHTS.values()))
LEVER = NAMES.index("lever")

_USUAL_BULK = 0.05  # m


def terms(features: Floats) -> Floats:
    """Convert n grasps' geometric features to the inputs of the logistic regression for success.

    Args:
        features: Each grasp's `Shape` features, with shape (n, len(FEATURES)).

    Returns:
        The design matrix, with a row for each grasp and a column for each term in NAMES. Each term
        is scaled so that its typical magnitude is about 1.
    """
    shape = Shape(*features.T)
    columns = (
        np.ones(len(features)),
        lever_term(shape.lever, shape.bulk),
        lever_term(shape.side_lever, shape.bulk),
        np.log1p((shape.bulk / _USUAL_BULK) ** 3),
        np.minimum(shape.wedge, 1.5),
        np.minimum(shape.twist, 1.0),
        np.clip(shape.taper, 0.0, 1.5),
        np.exp(-shape.depth / 0.01),
        np.sqrt(shape.contact),
        shape.overhang,
        np.clip(shape.hang / 0.02, -2, 2),
        shape.unseen / 0.01,
        np.exp(-np.maximum(shape.clearance, 0.0) / 0.004),
        shape.tilt,
        shape.clearance <= 0,
        shape.gap <= 0,
        shape.off_centre / 0.01,
    )
    return np.column_stack(columns)


def lever_term(lever: Floats | float, bulk: Floats | float) -> Floats:
    """Return a logarithmic measure of the torque that an object's weight exerts on a grasp.

    It is an input of the logistic regression for grasp success. `lever` is the weight's lever arm,
    and `bulk` is the cube root of the object's volume, both in metres.
    """
    return np.log1p(lever / 0.01 * (bulk / _USUAL_BULK) ** 2)
