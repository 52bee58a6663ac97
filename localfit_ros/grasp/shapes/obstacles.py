"""Selecting the points of an object's surroundings that a hand could collide with."""

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import Jaws
from localfit_ros.grasp.shapes import constants as tuned
from localfit_ros.grasp.shapes.cloud import Cloud, voxel_means
from localfit_ros.grasp.shapes.solid import walls_beneath

_MAX_DISTANCE = 50.0  # Metres. Obstacles that are farther away must be in another unit.


def near_obstacles(points: Floats, cloud: Cloud, jaws: Jaws) -> Floats:
    """Return the obstacle points that a hand could meet, in the support's frame, as (m, 3).

    The support and the object itself are left out, so the points may be a whole scene.

    Args:
        points: Measured points in the cloud's own frame, in metres, with shape (n, 3).
        cloud: The object.
        jaws: The hand's sizes.
    """
    if not len(points):
        return points
    points = cloud.frame.inward(points)
    if np.median(np.linalg.norm(points[:: len(points) // 1000 + 1], axis=1)) > _MAX_DISTANCE:
        raise InputError(f"The obstacles are over {_MAX_DISTANCE:.0f} m away: give them in metres.")
    low, high = cloud.points.min(axis=0), cloud.points.max(axis=0)
    reach = np.hypot(jaws.length + jaws.palm_depth + tuned.APPROACH_LENGTH, jaws.palm_span / 2)
    near = np.linalg.norm(points - points.clip(low, high), axis=1) < reach
    if not (near := near & (points[:, 2] > tuned.GUESSED_SURFACE_ERROR)).any():
        return points[:0]
    points, _ = voxel_means(points[near], tuned.OBSTACLE_VOXEL)
    own = max(tuned.COARSE_STEP, 1.2 * cloud.spacing)
    points = points[KDTree(cloud.points).query(points, distance_upper_bound=own)[0] > own]
    # A neighbour that was seen only from above has sides too.
    standing = points[points[:, 2] < high[2] + tuned.STANDING_HEIGHT]
    return np.vstack([points, walls_beneath(standing, 2 * tuned.COARSE_STEP)])
