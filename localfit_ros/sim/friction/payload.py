"""The arm picks up a load that neither its controller nor its friction model knows of."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.sim.friction import motions
from localfit_ros.sim.friction.bridge import nodes
from localfit_ros.sim.friction.controller import Run, track
from localfit_ros.sim.friction.plant import HOME, gazebo_arm
from localfit_ros.sim.friction.trials import Trials

MASS = 1.0  # kg
CARRIED = 10.0  # Seconds from the pick-up to the test.

_EMPTY_HANDED = 6.0  # Seconds of learning before the pick-up.
_APART = np.array([0.25, 0.2, -0.25, 0.25, -0.25, 0.25])  # The test's and the practice's centres.


@dataclass(frozen=True)
class Payload:
    """One motion three ways. `learning` uses what the first CARRIED seconds taught, and no more."""

    empty: Run
    frozen: Run
    learning: Run
    mass: float  # As the node published it then.
    distance: float  # The nearest that the test comes to a pose visited with the load, in rad.


def carry(trials: Trials, *, window: bool) -> Payload:
    """Weigh the load on one side of home, and then track with it on the other."""
    seed = trials.seed
    practice = motions.sweep(CARRIED, seed + 2, centre=HOME - _APART)
    test = motions.sweep(trials.motion.time[-1], seed, centre=HOME + _APART)
    with nodes(trials.model, learn=True) as learner, nodes(trials.model) as fitted:
        with gazebo_arm(stribeck=True, window=window) as plant:
            empty = track(plant, test, seed, fitted.exchange)
            track(plant, motions.sweep(_EMPTY_HANDED, seed + 1), seed + 1, learner.exchange)
        # Gazebo cannot change a mass as it runs, so the node meets the load in a second world.
        with gazebo_arm(stribeck=True, payload=MASS, window=window) as plant:
            track(plant, practice, seed + 2, learner.exchange)
            learner.freeze()
            mass = learner.correction.payload_mass
            learning = track(plant, test, seed, learner.exchange)
            frozen = track(plant, test, seed, fitted.exchange)
    distance = KDTree(practice.position).query(test.position)[0].min()
    return Payload(empty, frozen, learning, mass, float(distance))
