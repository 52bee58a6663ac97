"""The points around an object that a hand could meet."""

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.shapes.cloud import Cloud, voxel_means
from localfit_ros.grasp.shapes.contact import APPROACH
from localfit_ros.grasp.shapes.solid import walls_beneath

_VOXEL, _FAR_VOXEL, _NEAR = 0.003, 0.008, 0.06  # m. Only the palm goes farther than `_NEAR`.
_ON_SUPPORT, _ON_OBJECT = 0.006, 0.004  # m
_STANDING = 0.1  # m above the object.
_FARTHEST = 50.0  # m


def near_obstacles(points: Floats, cloud: Cloud, jaws: Jaws) -> Floats:
    """In the support's frame. The support and the object are left out, so a whole scene will do."""
    if not len(points):
        return points
    points = cloud.frame.inward(points)
    if np.median(np.linalg.norm(points[:: len(points) // 1000 + 1], axis=1)) > _FARTHEST:
        raise InputError(f"The obstacles are over {_FARTHEST:.0f} m away: give them in metres.")
    low, high = cloud.points.min(axis=0), cloud.points.max(axis=0)
    reach = np.hypot(jaws.length + jaws.palm_depth + APPROACH, jaws.palm_span / 2)
    beyond = np.linalg.norm(points - points.clip(low, high), axis=1)
    above = points[:, 2] > _ON_SUPPORT
    zones = (
        (above & (beyond < _NEAR), _VOXEL),
        (above & (beyond >= _NEAR) & (beyond < reach), _FAR_VOXEL),
    )
    thinned = [voxel_means(points[zone], size)[0] for zone, size in zones if zone.any()]
    if not thinned:
        return points[:0]
    points = np.vstack(thinned)
    own = max(_ON_OBJECT, 1.2 * cloud.spacing)
    points = points[KDTree(cloud.points).query(points, distance_upper_bound=own)[0] > own]
    # A neighbour seen from above has sides too. What is far higher may be a shelf or the arm.
    walls = walls_beneath(points[points[:, 2] < high[2] + _STANDING], _FAR_VOXEL)
    return np.vstack([points, walls])
