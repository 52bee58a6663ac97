"""The YCB shapes as scenes: their families, the ways that they rest, and a camera's view."""

import csv
import re
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from bench.lifting import Body, Table
from bench.measure import DATA
from localfit_ros.harness.camera import depth_view

# No setting was chosen with these families, or this seed, in view.
SEALED, SEALED_SEED = ("toy_airplane", "power_drill", "padlock", "utensil"), 2

_FAMILIES = {
    "ball": "ball$",
    "fruit": "banana|peach|strawberry",
    "block": "wood_block|dice",
    "box": "_box$",
    "can": "_can$",
    "bottle": "_bottle$",
    "dish": "bowl|plate|skillet|pitcher",
    "utensil": "spatula|spoon",
}
_LUMP, _LUMP_PLACE = 0.3, 0.3  # kg; and the share of the length by which it is off centre.
_TILTS = np.radians([10, 50])


def family(name):
    found = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(found, re.sub("^[a-g]_", "", name))


def bodies(random=None):
    """Given `random`, each has a hidden lump towards one end."""
    with (DATA / "ycb/ycb_dims.csv").open() as stream:
        masses = {row["object"]: float(row["mass_kg"]) for row in csv.DictReader(stream)}
    found = {}
    for folder in sorted((DATA / "ycb/shapes").iterdir()):
        parts = [np.array(trimesh.load(path).vertices) for path in sorted(folder.glob("*.stl"))]
        corners, lump = np.vstack(parts), ()
        if random:
            axis = np.linalg.svd(corners - corners.mean(axis=0))[2][0] * random.choice([-1, 1])
            along = corners @ axis
            wanted = along.min() + (0.5 + _LUMP_PLACE) * np.ptp(along)
            near = corners[np.argsort(abs(along - wanted))[: len(corners) // 3]].mean(axis=0)
            lump = _LUMP, near + (wanted - near @ axis) * axis
        found[folder.name] = Body(parts, masses[folder.name], lump)
    return found


class Scene(NamedTuple):
    name: str
    table: Table
    pose: tuple
    cloud: np.ndarray


class Resting(NamedTuple):
    """One object, lying in one way."""

    name: str
    table: Table
    pose: tuple

    def scene(self, random):
        """In a fresh place and turn, from a fresh angle."""
        turn = Rotation.from_euler("z", random.uniform(0, 2 * np.pi))
        pose = self.pose[0] + (*random.uniform(-0.1, 0.1, 2), 0), turn * self.pose[1]
        cloud = depth_view(self.table.parts_at(pose), random, random.uniform(*_TILTS))
        return Scene(self.name, self.table, pose, cloud)


def restings(named_bodies, random, each=2):
    """The ways in which each came to rest, when it was put down at random."""
    found = []
    for name, body in named_bodies.items():
        table = Table(body)
        poses = (table.settle(Rotation.random(random_state=random)) for _ in range(20))
        found += [
            Resting(name, table, pose)
            for pose, _ in zip(filter(None, poses), range(each), strict=False)
        ]
    return found
