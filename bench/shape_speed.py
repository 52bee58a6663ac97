"""One proposal beside SciPy's k-d tree; how it grows with the store; and a view's size on disk."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from bench.measure import race, show
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import ProposeOptions, propose
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import KINDS, SCHEMA, SUPPORT, random_object

OPTIONS, POINTS, PARTS = ProposeOptions(SUPPORT), 5000, 20
RANDOM = np.random.default_rng(0)


def cloud_of(part):
    """One view in a fresh pose, with as many frames of it as make up the points."""
    parts, points = part._replace(yaw=RANDOM.uniform(0, 7)).parts(), np.empty((0, 3))
    while len(points) < POINTS:
        points = np.vstack([points, depth_view(parts, RANDOM, 0.6)])
    return points[RANDOM.permutation(len(points))[:POINTS]]


def objects(count):
    return [random_object(RANDOM, list(KINDS)[number % len(KINDS)]) for number in range(count)]


def tries(parts, count):
    """A first proposal on each of so many views, which held nine times in ten."""
    empty, found = ShapeIndex(Outcomes.of(SCHEMA, np.empty(0), ())), []
    while len(found) < count:
        number = RANDOM.integers(len(parts))
        seen = propose(empty, cloud_of(parts[number]), OPTIONS)
        for one in seen[:1]:
            outcome = one.values[None], RANDOM.random() < 0.9, str(number), len(found)
            found.append(Outcomes.of(SCHEMA, *outcome, views=[seen.scene.view]))
    return Outcomes.joined(found)


def compare(title, clouds, memories):
    rivals = {"SciPy's tree": lambda i: KDTree(clouds[i % len(clouds)])}
    for count, memory in memories.items():
        rivals[f"{count} views"] = lambda i, m=memory: m.propose(
            clouds[i % len(clouds)], support_height=0
        )
    show(title, race(rivals, calls=len(clouds), rounds=5))


if __name__ == "__main__":
    known, memories = objects(PARTS), {}
    outcomes = tries(known, 10_000)
    with tempfile.TemporaryDirectory() as folder:
        for count in 100, 10_000:
            with GraspStore(path := Path(folder, f"{count}.db"), SCHEMA) as store:
                store.add(outcomes.rows(slice(count)))
            print(f"{count} views: {path.stat().st_size / count / 1000:.1f} kB each on disk")
            memories[count] = GraspMemory(path)
        compare("Known parts", [cloud_of(part) for part in known], memories)
        compare("New objects", [cloud_of(part) for part in objects(PARTS)], memories)
        for memory in memories.values():
            memory.close()
