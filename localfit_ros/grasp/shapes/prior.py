"""The prior for point clouds: a logistic model of the shape between the fingers.

The weights here are those of an empty store. Each store fits its own, starting from them.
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
    """Convert features, (n, len(FEATURES)), to the model's terms of about unit size, (n, k)."""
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
    """Return a term that grows ever more slowly with the torque of the object's weight.

    `lever` is the weight's lever arm, and `bulk` the cube root of the volume, both in metres.
    """
    return np.log1p(lever / 0.01 * (bulk / _USUAL_BULK) ** 2)
