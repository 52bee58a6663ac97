"""The arm picks up a load that neither its controller nor its friction model knows of."""

from dataclasses import dataclass

from localfit_ros.sim.friction import motions
from localfit_ros.sim.friction.bridge import nodes
from localfit_ros.sim.friction.controller import Run, track
from localfit_ros.sim.friction.plant import gazebo_arm
from localfit_ros.sim.friction.trials import Trials

MASS = 1.0  # kg

_EMPTY_HANDED = 4.0  # Seconds of learning before the pick-up.


@dataclass(frozen=True)
class Payload:
    """One motion three ways. `learning` ended `carried` seconds after the pick-up."""

    empty: Run
    frozen: Run
    learning: Run
    carried: float

    @property
    def removed(self) -> float:
        """The share of the payload's tracking error that learning took away."""
        return (self.frozen.rms() - self.learning.rms()) / (self.frozen.rms() - self.empty.rms())


def carry(trials: Trials, empty: Run, carried: float, *, window: bool) -> Payload:
    """Learn on other motions, and end with the one that `empty` tracked without the load."""
    seed, test = trials.seed, trials.motion
    with nodes(trials.model, learn=True) as learner:
        with gazebo_arm(stribeck=True, window=window) as plant:
            track(plant, motions.sweep(_EMPTY_HANDED, seed + 1), seed + 1, learner.exchange)
        # Gazebo cannot change a mass as it runs, so the node meets the load in a second world.
        with gazebo_arm(stribeck=True, payload=MASS, window=window) as plant:
            practice = motions.sweep(carried - test.time[-1], seed + 2)
            track(plant, practice, seed + 2, learner.exchange)
            learning = track(plant, test, seed, learner.exchange)
            with nodes(trials.model) as fitted:
                frozen = track(plant, test, seed, fitted.exchange)
    return Payload(empty, frozen, learning, carried)
