"""Practise on a cell's parts from an empty store, and then be tested on them and on new ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.box_centre import box_centre
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import KINDS, SCHEMA, SUPPORT, Placed, random_object
from localfit_ros.harness.picking import Picker, tip_frame
from localfit_ros.sim.grasp.lift import Trial, lift

BOX_CENTRE, EMPTY, MEMORY = "box centre", "empty store", "with memory"
KNOWN, NEW = "known parts", "new objects"
FULL, SHORT = (10, 4), (5, 2)  # Rounds of practice, and of the test. A round has each part once.

_KINDS = (*KINDS, *KINDS, "mallet", "mallet")  # Of the cell's parts.
_TILTS = 0.2, 0.9  # Of the camera, in radians from straight down.


class Try(NamedTuple):
    """One attempt. If nothing was proposed, it has not held."""

    kind: str
    claimed: float
    held: bool


@dataclass(frozen=True)
class GraspResults:
    """All that was measured."""

    practice: list[list[Try]]  # By round.
    test: dict[tuple[str, str], list[Try]]  # By the objects, and the way of choosing.
    stored: Outcomes


def run_experiment(
    practice_rounds: int, test_rounds: int, *, seed: int, window: bool, tell: Callable[[str], None]
) -> GraspResults:
    """Every attempt is on a fresh view of an object that has been turned anew."""
    random = np.random.default_rng(seed)
    parts = [random_object(random, kind) for kind in _KINDS]

    def looked_at(objects: list[Placed]) -> list[tuple[Placed, Floats]]:
        turned = [one._replace(yaw=random.uniform(0, math.tau)) for one in objects]
        return [(one, depth_view(one.parts(), random, random.uniform(*_TILTS))) for one in turned]

    new = [random_object(random, kind) for kind in _KINDS * test_rounds]
    tested = {KNOWN: looked_at(parts * test_rounds), NEW: looked_at(new)}
    test, practice = {}, []
    with Graph() as graph:
        picker = Picker(graph, "grasp_memory")
        tell("Lifting without memory ...")
        for name, seen in tested.items():
            trials = [Trial(one, *box_centre(Scene(SCHEMA, view, SUPPORT))) for one, view in seen]
            outcomes = zip(trials, lift(trials), strict=True)
            test[name, BOX_CENTRE] = [
                Try(one.placed.kind, math.nan, held) for one, held in outcomes
            ]
            test[name, EMPTY] = _pick(picker, seen)
        for number in range(1, practice_rounds + 1):
            practice.append(tries := _pick(picker, looked_at(parts), record=True))
            held = sum(one.held for one in tries)
            tell(f"Round {number} of {practice_rounds}: {held} of {len(tries)} parts held.")
        tell("Lifting with memory ...")
        for name, seen in tested.items():
            test[name, MEMORY] = _pick(picker, seen, window=window and name == KNOWN)
        with GraspStore(picker.store) as store:
            return GraspResults(practice, test, store.read()[0])


def _pick(
    picker: Picker, seen: list[tuple[Placed, Floats]], *, record: bool = False, window: bool = False
) -> list[Try]:
    """Try the first proposal for each object."""
    offers = {
        n: grasps[0] for n, (_, view) in enumerate(seen) if (grasps := picker.propose(view).grasps)
    }
    trials = [Trial(seen[n][0], tip_frame(one), one.pre_opening) for n, one in offers.items()]
    tries = [Try(one.kind, 0.0, held=False) for one, _ in seen]
    for (number, grasp), held in zip(offers.items(), lift(trials, window=window), strict=True):
        tries[number] = Try(kind := tries[number].kind, grasp.hold_probability, held)
        if record:
            picker.record(grasp, held, f"{kind} {number + 1}")
    return tries
