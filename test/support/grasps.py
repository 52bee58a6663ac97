"""Small sets of grasps whose outcomes follow a known rule."""

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Grasp, Schema

BOXES = Schema(["length", "width"])
BOX = {"length": 0.2, "width": 0.05}
FROM_ABOVE = (1.0, 0.0, 0.0, 0.0)


def at(x, turn=FROM_ABOVE, z=0.0):
    return Grasp((x, 0.0, z, *turn), 0.05)


def picks(objects=20, tries=15, seed=0, *, informative=True):
    """A grasp holds within 3 cm of the middle, or else by the toss of a coin for each object."""
    random = np.random.default_rng(seed)
    sizes = np.repeat(random.uniform((0.1, 0.03), (0.3, 0.08), (objects, 2)), tries, axis=0)
    offsets = random.uniform(-0.06, 0.06, len(sizes))
    held = abs(offsets) < 0.03 if informative else np.repeat(random.random(objects) < 0.6, tries)
    values = [[*size, 0.05, *at(offset).pose] for size, offset in zip(sizes, offsets, strict=True)]
    labels = [f"box {row // tries}" for row in range(len(sizes))]
    return Outcomes.of(BOXES, np.array(values), held, labels, np.arange(len(sizes)) + 1.0)
