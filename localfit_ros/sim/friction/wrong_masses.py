"""The controller and the fit are given a URDF whose masses are a fifth off."""

from dataclasses import dataclass
from itertools import cycle
from xml.etree import ElementTree

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.sim.friction.bridge import nodes
from localfit_ros.sim.friction.controller import (
    DAMPING,
    STIFFNESS,
    VELOCITY_NOISE,
    Cycle,
    Exchange,
    Run,
    track,
)
from localfit_ros.sim.friction.plant import CYCLE, HOME, NAMES, URDF, Plant
from localfit_ros.sim.friction.pushes import ASSIST
from localfit_ros.sim.friction.trials import Trials

ERROR = 0.2
WATCHED = 2.0  # Seconds for which the arm is let go.

_PATTERNS = ((-1,), (1,), (1, 1, -1, -1))  # By seed: all links too light, too heavy, or some each.
_POSES = HOME + np.array([[0, 0.65, -0.5, -0.4, 0, 0], [0.5, 0.5, 0.3, -0.5, 0.5, 0], [0] * 6])
_HELD = 0.8  # Seconds for which a hand holds the arm, while the node ramps up.


@dataclass(frozen=True)
class WrongMasses:
    """Tracking, and the farthest that any joint drifts under gravity compensation, in mrad."""

    uncorrected: Run
    corrected: Run
    drift: float
    uncorrected_drift: float


def wrong_urdf(seed: int) -> str:
    """The arm's URDF, with each link's mass and inertia off by ERROR."""
    robot = ElementTree.fromstring(URDF)
    for inertial, way in zip(robot.iter("inertial"), cycle(_PATTERNS[seed % len(_PATTERNS)])):
        for part in inertial.findall("mass") + inertial.findall("inertia"):
            part.attrib = {key: str((1 + way * ERROR) * float(one)) for key, one in part.items()}
    return ElementTree.tostring(robot, "unicode")


def try_wrong_masses(plant: Plant, seed: int, *, training: float, tracking: float) -> WrongMasses:
    """Excite, fit and track with that URDF, and then let go of the arm in a few poses."""
    urdf = wrong_urdf(seed)
    trials = Trials(plant, seed, training=training, tracking=tracking, urdf=urdf)
    body = RigidBody(urdf, NAMES)
    with nodes(trials.model, assist=ASSIST) as bridge:
        corrected = track(plant, trials.motion, seed, bridge.exchange, urdf)

        def unreferenced(state: Cycle) -> Floats:
            return bridge.exchange(state, reference=False)

        drift = max(_let_go(plant, body, pose, seed, unreferenced) for pose in _POSES)
    alone = max(_let_go(plant, body, pose, seed, lambda _: 0 * HOME) for pose in _POSES)
    return WrongMasses(track(plant, trials.motion, seed, urdf=urdf), corrected, drift, alone)


def _let_go(plant: Plant, body: RigidBody, pose: Floats, seed: int, exchange: Exchange) -> float:
    random, held = np.random.default_rng(seed), round(_HELD / CYCLE)
    positions = np.zeros((held + round(WATCHED / CYCLE), len(NAMES)))
    correction = np.zeros(len(NAMES))

    def control(row: int, position: Floats, velocity: Floats) -> Floats:
        positions[row], effort = position, body.gravity(position) + correction
        measured = velocity + random.normal(0, VELOCITY_NOISE, len(NAMES))
        correction[:] = exchange(Cycle(row * CYCLE, position, measured, effort, pose, 0 * pose))
        hand = STIFFNESS * (pose - position) - DAMPING * velocity
        return np.asarray(effort + hand * (row < held))

    plant.run(len(positions), control, pose)
    return float(1e3 * abs(positions[held:] - positions[held]).max())
