"""Objects on a table, as a camera sees them, and an exact check of a hand against them."""

from itertools import product

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from localfit_ros.grasp.shapes.propose import ProposeOptions
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import SCHEMA, SUPPORT, Piece, Placed

BOX = Placed("box", (Piece("box", (0.12, 0.04, 0.05)),))
MALLET = Placed(
    "mallet",
    (
        Piece("box", (0.25, 0.028, 0.028), -0.0125),
        Piece("box", (0.025, 0.07, 0.028), 0.125, 0, 7800),
    ),
)
JAWS = SCHEMA.jaws()


def view(placed, seed=0, tilt=0.6):
    return depth_view(placed.parts(), np.random.default_rng(seed), tilt)


def options(**changes):
    return ProposeOptions(**{"support_plane": SUPPORT, **changes})


def frame_of(proposal):
    return SCHEMA.tip_frames(proposal.pose[None])[0]


def lever(placed, proposal):
    return np.linalg.norm((frame_of(proposal)[3] - placed.balance())[:2])


def collides(proposal, parts):
    """Whether the open hand meets the table or one of these hulls, in its last 15 cm."""
    frame, half = frame_of(proposal), proposal.pre_opening / 2
    fingers = [sorted((side * half, side * (half + JAWS.thickness))) for side in (-1, 1)]
    boxes = [(one, (-JAWS.width / 2, JAWS.width / 2), (-JAWS.length - 0.15, 0)) for one in fingers]
    palm = np.outer((JAWS.palm_span, JAWS.palm_width), (-0.5, 0.5))
    boxes.append((*palm, (-JAWS.length - JAWS.palm_depth - 0.15, -JAWS.length)))
    if min((np.array(list(product(*box))) @ frame[:3] + frame[3])[:, 2].min() for box in boxes) < 0:
        return True
    hulls = [ConvexHull((part - frame[3]) @ frame[:3].T).equations for part in parts]
    return any(
        linprog(np.zeros(3), hull[:, :3], -hull[:, 3], bounds=box).success
        for hull, box in product(hulls, boxes)
    )
