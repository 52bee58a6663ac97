"""Measures the noise between views of one object, so that a poor camera does not split it up."""

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import erfinv

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.query import constants as tuned


def view_noise(features: Floats, coordinates: Floats, labels: Ints, is_size: Flags) -> Floats:
    """Return each object feature's standard deviation between views, or 0 where that is unknown.

    Noise can be told from real differences only where the views form distinct clusters.

    Args:
        features: The object features of n attempts, with shape (n, d).
        coordinates: The same in tolerances, with shape (n, d).
        labels: A number for each attempt's label, or 0 for none, with shape (n,).
        is_size: Which features are sizes in metres, with shape (d,).
    """
    first, second = np.triu_indices(len(features), 1)
    apart = np.where(labels[first] == labels[second], pdist(np.nan_to_num(coordinates)), np.inf)
    for radius in tuned.CLUSTER_RADII:
        pairs = np.flatnonzero(apart < radius)
        if len(pairs) >= max(tuned.FEWEST_PAIRS, np.sum(apart < 2 * radius) / tuned.CLUSTER_GROWTH):
            differences = np.nan_to_num(abs(features[first[pairs]] - features[second[pairs]]))
            # The lower quartile, as some pairs may be of two similar objects. The divisor is that
            # quartile for the difference of two standard normal samples.
            spread = np.quantile(differences, 0.25, axis=0) / (2 * erfinv(0.25))
            # Without labels, only the least spread among the sizes is taken for camera noise.
            camera = spread[is_size].min(initial=np.inf)
            camera = is_size * (camera if camera <= tuned.WORST_CAMERA else 0)
            return np.asarray(np.maximum(spread * labels[first[pairs]].all(), camera))
    return np.zeros(features.shape[1])
