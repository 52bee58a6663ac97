"""Noise between views of one object, measured so that a poor camera does not split it up."""

import numpy as np
from scipy.spatial.distance import pdist

from localfit_ros.arrays import Flags, Floats, Ints, stride

MOST_VIEWS = 300

_RADII = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0)  # Steps.
_FEWEST_PAIRS = 30
_APART = 1.25  # Clusters stand apart if twice the radius holds no more than this times the pairs.
_QUARTILE = 0.45  # The lower quartile of abs(a - b), for two standard normal samples.
_WORST_CAMERA = 0.004  # Metres.


def view_noise(features: Floats, steps: Floats, labels: Ints, is_size: Flags) -> Floats:
    """Each object feature's standard deviation between views, or zero where that cannot be told.

    `labels` are numbers, and 0 for none.
    """
    noise = np.zeros(features.shape[1])
    first, second = np.triu_indices(len(features), 1)
    alike = labels[first] == labels[second]
    first, second, apart = first[alike], second[alike], pdist(np.nan_to_num(steps))[alike]
    for radius in _RADII:
        count = (apart < radius).sum()
        if count >= max(_FEWEST_PAIRS, (apart < 2 * radius).sum() / _APART):
            pairs = np.flatnonzero(apart < radius)[stride(count, 2000)]
            differences = np.nan_to_num(abs(features[first[pairs]] - features[second[pairs]]))
            # A low quantile, as some of the pairs may be of two like objects.
            spread = np.quantile(differences, 0.25, axis=0) / _QUARTILE
            # Without labels, take the least spread among the sizes as camera noise.
            noise = spread if labels[first[pairs]].all() else noise
            camera = spread[is_size].min(initial=np.inf)
            noise[is_size] = np.maximum(noise[is_size], camera if camera <= _WORST_CAMERA else 0)
            break
    return noise
