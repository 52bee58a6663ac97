"""Fits the weights in grasp/shapes/prior.py, on made-up shapes. No YCB object has a part in it."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LogisticRegression

from bench.lifting import Body, Table
from localfit_ros.grasp.shapes import prior
from localfit_ros.grasp.shapes.candidates import DOWN, sample_grasps
from localfit_ros.grasp.shapes.cloud import prepare_cloud
from localfit_ros.grasp.shapes.contact import measure
from localfit_ros.grasp.shapes.solid import complete
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import SCHEMA, SUPPORT, random_object

JAWS = SCHEMA.jaws()
SHAPES, TRIES = 500, 16


def lumpy(random):
    """One to three faceted blobs in a row."""
    size, parts = random.uniform((0.012, 0.008, 0.006), (0.06, 0.045, 0.04)), []
    for number in range(random.integers(1, 4)):
        corners = random.normal(size=(18, 3))
        corners /= np.linalg.norm(corners, random.choice([2, 2, 4, 12]), axis=1, keepdims=True)
        shift = number * size * random.normal((1, 0, 0), 0.35)
        parts.append(corners * size * random.uniform(0.5, 1.1, 3) + shift)
    return parts


def tries(seed):
    random = np.random.default_rng(seed)
    parts = lumpy(random) if seed % 3 else random_object(random).parts()
    volume = sum(np.ptp(part, axis=0).prod() for part in parts) / 2
    table = Table(Body(parts, min(volume * np.exp(random.normal(6.5, 0.7)), 1.0)))
    if (pose := table.settle(Rotation.random(random_state=random))) is None:
        return []
    try:
        view = depth_view(table.parts_at(pose), random, random.uniform(0, 1))
        cloud = prepare_cloud(view, SUPPORT)
    except ValueError:
        return []
    frames, widths = sample_grasps(solid := complete(cloud), JAWS, DOWN, np.pi / 2)
    features, openings, _ = measure(solid, np.empty((0, 3)), JAWS, frames, widths)
    frames[:, 3] = cloud.frame.outward(frames[:, 3])
    free = np.flatnonzero(np.isfinite(openings))
    # Half are from near the top of the ranking, where it matters.
    rough = prior.terms(features[free]) @ prior.WEIGHTS + random.normal(0, 1, len(free))
    chosen = [*random.permutation(free)[: TRIES // 2], *free[np.argsort(-rough)[: TRIES // 2]]]
    return [(*features[row], table.holds(pose, frames[row], openings[row])) for row in chosen]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        rows = np.array([row for found in pool.map(tries, range(SHAPES)) for row in found])
    terms, held = prior.terms(rows[:, :-1]), rows[:, -1]
    weights = LogisticRegression(fit_intercept=False, max_iter=1000).fit(terms, held).coef_[0]
    print(f"{held.mean():.0%} of {len(held)} tries held. Fitted weights, and those in use:")
    for name, weight, used in zip(prior.NAMES, weights, prior.WEIGHTS, strict=True):
        print(f"  {name}: {weight:.2f}; {used:.2f}")
