"""The user's path on one arm, and then the things that can go wrong."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Floats
from localfit_ros.friction.control.limits import DEFAULTS
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.logs import read_log, write_bag
from localfit_ros.sim.friction import motions
from localfit_ros.sim.friction.bridge import nodes
from localfit_ros.sim.friction.controller import Cycle, Run, track
from localfit_ros.sim.friction.plant import CYCLE, URDF, Plant

UNCORRECTED, BASELINE, FORMULA_ALONE = "no correction", "Coulomb + viscous", "formula alone"
STREAM, FEEDFORWARD = "localfit", "localfit by add_feedforward"
KILL_TIME = 1.5  # Seconds into the motion.

_ARRIVAL, _SETTLING, _HOLDING = 2.5, 1.0, 3.0  # Seconds.
_STRAYING = 3.5


@dataclass(frozen=True)
class Hold:
    """The worst joint of an arm that should stand still."""

    chatter: float  # The RMS correction, in N m.
    creep: float  # The most that the error grows, in mrad.
    settling: float  # The most that it shrinks, as the controller draws the joint to its goal.


class Trials:
    """Excites the arm, records a bag, and fits the models that each trial then runs."""

    def __init__(
        self, plant: Plant, seed: int, *, training: float, tracking: float, urdf: str = URDF
    ) -> None:
        self._plant, self.seed = plant, seed
        self._training = motions.training(training, seed, urdf)
        self.motion = motions.sweep(tracking, seed)
        with TemporaryDirectory(prefix="localfit-") as folder:
            recorded = track(plant, self._training, seed, urdf=urdf)
            write_bag(bag := Path(folder, "excitation"), recorded.log)
            logs = [read_log(bag)]
        self.model = fit_friction(logs, TorqueSource(urdf, effort_is_command=True))
        self.gate = fit_joint_gate(logs, urdf=urdf)

    def compare(self) -> dict[str, Run]:
        """The same motion and the same noise, under each way of correcting."""
        follow = partial(track, self._plant, seed=self.seed)

        def rival(model: FrictionModel) -> Run:
            with nodes(model) as bridge:
                return follow(self.motion, exchange=bridge.exchange)

        with nodes(self.model, self.gate) as bridge:
            stream = follow(self.motion, exchange=bridge.exchange)
            with_effort = bridge.add_feedforward(self.motion)
        return {
            UNCORRECTED: follow(self.motion),
            BASELINE: rival(self.model.coulomb_viscous()),
            FORMULA_ALONE: rival(self.model.formula_alone()),
            STREAM: stream,
            FEEDFORWARD: follow(with_effort),
        }

    def hold(self, *, reference: bool, **parameters: float) -> Hold:
        """Arrive, and stand still. An arm that had never moved could not be caught hunting."""
        motion = motions.sweep(_ARRIVAL, self.seed, rest=_SETTLING + _HOLDING)
        with nodes(self.model, None, **parameters) as bridge:
            exchange = partial(bridge.exchange, reference=reference)
            run = track(self._plant, motion, self.seed, exchange)
        still = run.log.time >= _ARRIVAL + _SETTLING
        chatter = np.sqrt(np.mean(run.correction[still] ** 2, axis=0))
        error = 1e3 * abs(run.error[still])
        return Hold(chatter.max(), (error - error[0]).max(), (error[0] - error).max())

    def lose_the_node(self) -> Run:
        """Track the motion, and kill the friction node on the way."""
        # The default timeout, because it sets how long the correction outlives the node.
        with nodes(self.model, timeout=DEFAULTS.timeout) as bridge:

            def exchange(cycle: Cycle) -> Floats:
                if cycle.time >= KILL_TIME:
                    bridge.kill()
                return bridge.exchange(cycle)

            return track(self._plant, self.motion, self.seed, exchange)

    def stray(self) -> float:
        """Seconds from leaving known ground until the controller holds the gate's flag."""
        with nodes(self.model, self.gate) as bridge:
            motion = motions.stray(self._training, _STRAYING)
            log = track(self._plant, motion, self.seed, bridge.exchange).log
        # Measured apart from the gate's own search.
        distance, _ = KDTree(self.gate.known.points).query(self.gate.space.points(log.position))
        left, flagged = log.time[distance > self.gate.limit], log.time[~np.array(bridge.familiar)]
        return float(flagged[0] + CYCLE - left[0]) if len(flagged) else np.inf
