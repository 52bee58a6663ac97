"""Small sets of grasps whose outcomes follow a known rule."""

import csv
import io

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Grasp, Schema

BOXES = Schema(["length", "width"])
BOX = {"length": 0.2, "width": 0.05}
PARTS = Schema(["length", "width", "height"])
LONG, SHORT, FLAT = (0.2, 0.05, 0.04), (0.05, 0.02, 0.02), (0.3, 0.1, 0.02)
TURNS = [(0, 0, np.sin(half), np.cos(half)) for half in np.radians(np.arange(1, 360)) / 2]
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


def sized(size):
    return dict(zip(PARTS.object_features, size, strict=True))


def history(segments, *, labels=None, noise=0.001, seed=0):
    """A cell's picks, ten seconds apart. A segment is a size, a grasp or its x, and outcomes."""
    random, rows, held, names = np.random.default_rng(seed), [], [], []
    for size, grasp, outcomes in segments:
        geometry = PARTS.grasp_values(grasp if isinstance(grasp, Grasp) else at(grasp))
        seen = random.normal(size, noise, (len(outcomes), 3))
        rows.append(np.hstack([seen, np.tile(geometry, (len(seen), 1))]))
        held += list(outcomes)
        names += [(labels or {}).get(size, "")] * len(seen)
    return Outcomes.of(PARTS, np.vstack(rows), held, names, 1.7e9 + 10 * np.arange(len(held)))


def released_columns(export):
    """An export's lines without the columns that the fixtures are too old to have."""
    rows, text = list(csv.reader(io.StringIO(export))), io.StringIO()
    names = "settings", "forgotten", "origin", "tombstones", "rows"
    added = [rows[0].index(name) for name in names]
    csv.writer(text).writerows([c for n, c in enumerate(row) if n not in added] for row in rows)
    return text.getvalue().splitlines()
