"""The baseline grasp planner, which has no memory: grip the middle of the object's bounding box."""

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.shapes.scene import Scene

_ROOM = 0.004  # Metres to leave between the object and the palm.


def box_centre(scene: Scene) -> tuple[Floats, float]:
    """Return a grasp from above, across the middle of the smallest upright box around the object.

    Returns:
        The fingertips' frame, (4, 3), as `picking.tip_frame` gives it, and the opening in metres.
    """
    points, jaws = scene.cloud.frame.outward(scene.cloud.points), scene.jaws
    turns = np.exp(1j * np.radians(np.arange(180)))
    flat = np.outer(points[:, 0] + 1j * points[:, 1], turns.conj())
    width, length = np.ptp(flat.real, axis=0), np.ptp(flat.imag, axis=0)
    best = np.where(width <= length, width * length, np.inf).argmin()
    closing, own = turns[best], flat[:, best]
    middle = closing * (own.real.min() + width[best] / 2 + 1j * (own.imag.min() + length[best] / 2))
    height = max(points[:, 2].max() - jaws.length + _ROOM, _ROOM / 2)
    flat = np.array([closing, -1j * closing, 0, middle])
    return np.column_stack([flat.real, flat.imag, (0, 0, -1, height)]), jaws.max_opening
