"""Made-up picking cells with a noisy camera, which examples/planner.py's policy runs."""

import random
import runpy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecallOptions, recall
from localfit_ros.grasp.schema import Schema
from localfit_ros.nodes.messages import from_grasp

PLANNER = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "planner.py"))
SCHEMA = Schema(["length", "width", "height"])
CAMERA_NOISE = 0.001


class Part(NamedTuple):
    """A box that holds at the rate `best` within `reach` of `balance`, and elsewhere at `rest`."""

    size: tuple[float, float, float] = (0.2, 0.05, 0.04)
    balance: float = 0.0
    reach: float = 0.025
    best: float = 0.98
    rest: float = 0.0

    def chance(self, x):
        return self.best if abs(x - self.balance) < self.reach else self.rest


class Picks(NamedTuple):
    predicted: np.ndarray
    chance: np.ndarray
    held: np.ndarray


class Cell:
    """Its memory is kept up as the node's is, but not on disk."""

    def __init__(self, seed):
        random.seed(seed)
        self.random, self._time = np.random.default_rng(seed), 1.7e9
        self.index = FeatureIndex(Outcomes.of(SCHEMA, np.empty((0, len(SCHEMA.columns))), True))

    def new_parts(self, count):
        sizes = self.random.uniform((0.1, 0.02, 0.02), (0.3, 0.07, 0.1), (count, 3))
        return [Part(tuple(size), self.random.uniform(-0.25, 0.25) * size[0]) for size in sizes]

    def run(self, parts, picks, wear=0.0):
        """Pick at random among `parts`. Each pick takes `wear` off their best hold rate."""
        chosen = (parts[number] for number in self.random.integers(len(parts), size=picks))
        worn = (part._replace(best=part.best - wear * pick) for pick, part in enumerate(chosen))
        return Picks(*np.array([self._pick(part) for part in worn]).T)

    def _pick(self, part):
        seen = self.random.normal(part.size, CAMERA_NOISE).tolist()
        features = dict(zip(SCHEMA.object_features, seen, strict=True))
        recalled = recall(
            self.index, features, RecallOptions(max_grasps=PLANNER["RECALLED"])
        ).grasps
        own = map(from_grasp, PLANNER["own_candidates"](*seen))
        values = SCHEMA.values(features, [*(found.grasp for found in recalled), *own])
        vote, row = PLANNER["best_first"](self.index.predict(values), values)[0]

        chance = part.chance(SCHEMA.grasp(row).pose[0])
        held, self._time = self.random.random() < chance, self._time + 10
        self.index.add(Outcomes.of(SCHEMA, row[None], held, time=self._time))
        if self.index.outdated:
            self.index = FeatureIndex(self.index.outcomes)
        return vote.probability, chance, held
