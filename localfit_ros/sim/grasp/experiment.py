"""Learn from an empty store, and then sit an exam on mallets that were never tried."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from localfit_ros.harness.graph import Graph
from localfit_ros.sim.grasp.lift import DURATION, Trial, lift
from localfit_ros.sim.grasp.mallets import outlandish, random_mallet
from localfit_ros.sim.grasp.planner import Planner, Sighting, look_at, without_memory

NO_MEMORY, RECALL, VOTE = "without memory", "recall alone", "recall with the vote"

_PROGRESS_EVERY = 25


@dataclass(frozen=True)
class Tries:
    """Trials, each on another mallet, and whether each held."""

    trials: list[Trial]
    held: list[bool]

    @property
    def success(self) -> float:
        return sum(self.held) / len(self.held)


@dataclass(frozen=True)
class Results:
    """All that was measured."""

    practice: Tries
    exam: dict[str, Tries]  # By way of choosing.
    flagged_new: list[bool]  # The exam's mallets, for which a flag is a false alarm.
    flagged_outlandish: list[bool]


def run_experiment(
    attempts: int, objects: int, *, seed: int, window: bool, tell: Callable[[str], None]
) -> Results:
    """Practise on `attempts` mallets, and then try `objects` others once in each way."""
    for_practice, for_exam = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    mallets = [random_mallet(for_exam) for _ in range(objects)]
    sightings = [look_at(mallet, for_exam) for mallet in mallets]
    strangers = [look_at(odd, for_exam) for mallet in mallets for odd in outlandish(mallet)]

    def sit_exam(name: str, choose: Callable[[Sighting], float]) -> Tries:
        tell(f"Lifting {objects} new mallets: {name}.")
        trials = list(map(Trial, mallets, map(choose, sightings)))
        return Tries(trials, lift(trials, window=window))

    with Graph() as graph:
        planner = Planner(graph, graph.folder / "grasps.db")
        exam = {NO_MEMORY: sit_exam(NO_MEMORY, without_memory)}
        practice = _practise(planner, attempts, for_practice, tell)
        exam[RECALL] = sit_exam(RECALL, planner.by_recall)
        exam[VOTE] = sit_exam(VOTE, planner.by_vote)
        flags = ([planner.flags(seen) for seen in group] for group in (sightings, strangers))
        return Results(practice, exam, *flags)


def _practise(
    planner: Planner, attempts: int, random: np.random.Generator, tell: Callable[[str], None]
) -> Tries:
    """Recall, vote, try and record, on a new mallet each time."""
    tries = Tries([], [])
    for attempt in range(1, attempts + 1):
        mallet = random_mallet(random)
        sighting = look_at(mallet, random)
        trial = Trial(mallet, planner.by_vote(sighting))
        (held,) = lift([trial])
        planner.record(sighting, trial.x, held, attempt * DURATION)
        tries.trials.append(trial)
        tries.held.append(held)
        if attempt % _PROGRESS_EVERY == 0:
            recent = sum(tries.held[-_PROGRESS_EVERY:])
            tell(f"Attempt {attempt} of {attempts}: {recent} of the last {_PROGRESS_EVERY} held.")
    return tries
