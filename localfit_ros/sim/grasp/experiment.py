"""Learn from an empty store, and then be tested on mallets that were never tried."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from localfit_ros.harness.graph import Graph
from localfit_ros.sim.grasp.lift import DURATION, Trial, lift
from localfit_ros.sim.grasp.mallets import oversized, random_mallet
from localfit_ros.sim.grasp.planner import Observation, Planner, observe, without_memory

NO_MEMORY, RECALL, WITH_VOTE = "without memory", "recall alone", "recall with the vote"
FULL, SHORT = (150, 100), (50, 30)  # Attempts to learn from, and new mallets to be judged on.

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
class GraspResults:
    """All that was measured."""

    practice: Tries
    test: dict[str, Tries]  # By way of choosing.
    flagged_new: list[bool]  # The test's mallets, for which a flag is a false alarm.
    flagged_oversized: list[bool]


def run_experiment(
    attempts: int, objects: int, *, seed: int, window: bool, tell: Callable[[str], None]
) -> GraspResults:
    """Practise on `attempts` mallets, and then try `objects` others once in each way."""
    for_practice, for_test = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    mallets = [random_mallet(for_test) for _ in range(objects)]
    observations = [observe(mallet, for_test) for mallet in mallets]
    too_large = [observe(odd, for_test) for mallet in mallets for odd in oversized(mallet)]

    def first_tries(name: str, choose: Callable[[Observation], float]) -> Tries:
        tell(f"Lifting {objects} new mallets: {name}.")
        trials = list(map(Trial, mallets, map(choose, observations)))
        return Tries(trials, lift(trials, window=window))

    with Graph() as graph:
        planner = Planner(graph, graph.folder / "grasps.db")
        test = {NO_MEMORY: first_tries(NO_MEMORY, without_memory)}
        practice = _practise(planner, attempts, for_practice, tell)
        test[RECALL] = first_tries(RECALL, planner.by_recall)
        test[WITH_VOTE] = first_tries(WITH_VOTE, planner.by_vote)
        flags = ([planner.flags(seen) for seen in group] for group in (observations, too_large))
        return GraspResults(practice, test, *flags)


def _practise(
    planner: Planner, attempts: int, random: np.random.Generator, tell: Callable[[str], None]
) -> Tries:
    """Recall, vote, try and record, on a new mallet each time."""
    tries = Tries([], [])
    for attempt in range(1, attempts + 1):
        mallet = random_mallet(random)
        observation = observe(mallet, random)
        trial = Trial(mallet, planner.by_vote(observation))
        (held,) = lift([trial])
        planner.record(observation, trial.x, held, attempt * DURATION)
        tries.trials.append(trial)
        tries.held.append(held)
        if attempt % _PROGRESS_EVERY == 0:
            recent = sum(tries.held[-_PROGRESS_EVERY:])
            tell(f"Attempt {attempt} of {attempts}: {recent} of the last {_PROGRESS_EVERY} held.")
    return tries
