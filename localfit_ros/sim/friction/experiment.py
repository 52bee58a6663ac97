"""The whole friction simulation: which trials run on which arm."""

from collections.abc import Iterator

from localfit_ros.report.page import Section
from localfit_ros.sim.friction.controller import Controller
from localfit_ros.sim.friction.finding import Finding
from localfit_ros.sim.friction.plant import Plant, urdf_with_masses
from localfit_ros.sim.friction.trials import Trials

# Factors on the links' masses, by seed: all too light, all too heavy, or some of each.
_WRONG_MASSES = (0.8,), (1.2,), (1.2, 1.2, 0.8, 0.8)


def report_trials(*, seed: int, short: bool, window: bool) -> Iterator[Section]:
    """Run every trial, as `run_trials` does, and yield its section of the report."""
    for title, finding in run_trials(seed=seed, short=short, window=window):
        yield finding.section(title)


def run_trials(*, seed: int, short: bool, window: bool) -> Iterator[tuple[str, Finding]]:
    """Run every trial, and yield its title and finding as soon as it ends.

    Args:
        seed: Chooses the motions, the noise and the wrong masses.
        short: Halve the excitation and the test motion of the arm with Stribeck friction.
        window: Show each world in Gazebo's window.
    """
    with Plant(stribeck=True, window=window) as plant:
        trials = Trials(Controller(plant, seed), 0.5 if short else 1.0)
        yield "With Stribeck and load friction", trials.track()
        yield "Holding still", trials.hold_still()
        yield "Losing the node", trials.lose_the_node()
        yield "Leaving the training data", trials.stray()
    yield "A payload", trials.carry(window=window)
    yield "A push", trials.push(window=window)

    with Plant(stribeck=False, window=window) as plant:
        yield "With Gazebo's own friction", Trials(Controller(plant, seed)).track()
        urdf = urdf_with_masses(_WRONG_MASSES[seed % len(_WRONG_MASSES)])
        trials = Trials(Controller(plant, seed, urdf))
        yield "With masses that are 20% wrong", trials.track(baselines=False)
        yield "Letting go with those wrong masses", trials.let_go()
