"""Gazebo experiments on the friction node, in normal use and under faults and disturbances.

They cover tracking, standing still, a killed node, unfamiliar poses, pushes, payloads and wrong
masses in the URDF.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree
from std_srvs.srv import SetBool

from localfit_ros import fit_friction, fit_gate
from localfit_ros.arrays import Floats
from localfit_ros.friction.control.limits import DEFAULTS
from localfit_ros.harness.arm import HOME, NAMES
from localfit_ros.logs import write_bag
from localfit_ros.report.page import Section
from localfit_ros.sim.friction import motions
from localfit_ros.sim.friction.controller import DAMPING, STIFFNESS, Bridge, Controller, Run
from localfit_ros.sim.friction.finding import Finding, tracking_finding
from localfit_ros.sim.friction.plant import CYCLE, Plant, urdf_with_masses

UNCORRECTED, BASELINE, FORMULA_ALONE = "no correction", "Coulomb + viscous", "formula alone"
STREAM, FEEDFORWARD = "localfit", "localfit by add_feedforward"

# Times are in seconds.
KILL_TIME = 1.5  # When the node is killed. The arm has settled again a second later.
_TRAINING, _TRACKING = 120.0, 8.0  # The lengths of the fitted motion and of the test motion.
_ARRIVAL, _SETTLING, _HOLDING = 2.5, 1.0, 3.0  # The phases of holding still.
_STRAYING = 3.5
_PUSH_FROM, _PUSH_TO, _PUSH_RUN = 0.6, 0.8, 5.0  # The node has ramped up before the push.
_PUSH_DELAY = 0.02  # From a joint state to its correction.
_EMPTY_HANDED, _CARRIED = 6.0, 10.0  # Learning before the payload is picked up, and after.
_HELD, _WATCHED = 0.8, 2.0  # A person holds the arm while the node ramps up, and then lets go.

_ASSIST = 0.5  # The share of friction that is cancelled while a person moves the arm.
_FRICTION_FACTORS = 0.6, 1.4  # A pushed arm's friction, as multiples of what was fitted.
_PAYLOAD = 1.0  # kg
_ASIDE = np.array([0.25, 0.2, -0.25, 0.25, -0.25, 0.25])  # From home to the payload's motions, rad.
_POSES = HOME + np.array([[0, 0.65, -0.5, -0.4, 0, 0], [0.5, 0.5, 0.3, -0.5, 0.5, 0], [0] * 6])


# Factors on the links' masses, by seed: all too light, all too heavy, or some of each.
_WRONG_MASSES = (0.8,), (1.2,), (1.2, 1.2, 0.8, 0.8)


class Trials:
    """A set of Gazebo experiments that share one fitted friction model and one distance gate.

    The constructor records an excitation motion in a bag, and fits both models to that bag. Each
    method then runs one experiment.

    Args:
        controller: Drives the simulated arm that is recorded, and that most experiments use.
        share: A factor on the durations of the excitation motion and of the test motion.
    """

    def __init__(self, controller: Controller, share: float = 1.0) -> None:
        self._controller, self._seed = controller, controller.seed
        self._training = motions.training(share * _TRAINING, self._seed, controller.urdf)
        self._motion = motions.sweep(share * _TRACKING, self._seed)
        with TemporaryDirectory(prefix="localfit-") as folder:
            write_bag(bag := Path(folder, "excitation"), controller.run(self._training).log)
            (urdf := Path(folder, "arm.urdf")).write_text(controller.urdf)
            self._model, self._gate = fit_friction(bag, urdf=urdf), fit_gate(bag, urdf=urdf)
        self._uncorrected = controller.run(self._motion)

    def track(self, *, baselines: bool = True) -> Finding:
        """Compare the tracking error on one test motion with and without friction correction.

        The correction is applied both from the node's topic and through `~/add_feedforward`. With
        `baselines`, two simpler friction models are also tested. Every run has the same noise.
        """
        runs, model, run = {UNCORRECTED: self._uncorrected}, self._model, self._controller.run
        simpler = {BASELINE: model.coulomb_viscous(), FORMULA_ALONE: model.formula_alone()}
        for name in simpler if baselines else ():
            with Bridge(simpler[name]) as bridge:
                runs[name] = run(self._motion, bridge)
        with Bridge(model, self._gate) as bridge:
            runs[STREAM] = run(self._motion, bridge)
            runs[FEEDFORWARD] = run(bridge.add_feedforward(self._motion))
        before, after = runs[UNCORRECTED].rms(), runs[STREAM].rms()
        return tracking_finding(f"Tracking error goes from {before:.1f} to {after:.2f} mrad.", runs)

    def hold_still(self) -> Finding:
        """Measure whether the friction correction makes an arm creep or oscillate at its goal.

        The test runs once with the desired motion published, and once with hand-guiding assistance
        instead.
        """
        motion, figures = motions.sweep(_ARRIVAL, self._seed, rest=_SETTLING + _HOLDING), {}
        cases = {"with the reference": (np.inf, 0.0), "no reference, assist at 0.9": (0.0, 0.9)}
        for case, (until, assist) in cases.items():
            with Bridge(self._model, assist=assist) as bridge:
                run = self._controller.run(motion, bridge, reference_until=until)
            still = run.log.time >= _ARRIVAL + _SETTLING
            error = 1e3 * abs(run.error[still])
            figures[case] = {
                "RMS correction (N m)": np.sqrt(np.mean(run.correction[still] ** 2, axis=0)).max(),
                "creep from the goal (mrad)": (error - error[0]).max(),
                "towards it (mrad)": (error[0] - error).max(),
            }
        return Finding("The worst joint of an arm at rest, with noisy velocity:", figures)

    def lose_the_node(self) -> Finding:
        """Measure the tracking error after the friction node is killed in the middle of a motion.

        The node gets SIGKILL, so it has no chance to publish zero torque.
        """
        # The default timeout is used, because it sets how long a correction outlives the node.
        with Bridge(self._model, lifetime=KILL_TIME, timeout=DEFAULTS.timeout) as bridge:
            killed = self._controller.run(self._motion, bridge)
        headline = f"The node gets SIGKILL at {KILL_TIME} s. Tracking error from a second later:"
        runs = {UNCORRECTED: self._uncorrected, "node killed": killed}
        return tracking_finding(headline, runs, since=KILL_TIME + 1)

    def stray(self) -> Finding:
        """Move the arm outside the training data, and time how soon the distance gate flags it."""
        with Bridge(self._model, gate := self._gate) as bridge:
            log = self._controller.run(motions.stray(self._training, _STRAYING), bridge).log
        # The moment of leaving is found without the gate's own search.
        distance, _ = KDTree(gate.known.points).query(gate.space.points(log.position))
        left, flagged = log.time[distance > gate.limit], log.time[~np.array(bridge.familiar)]
        delay = 1e3 * (flagged[0] + CYCLE - left[0]) if len(flagged) else np.inf
        headline = "From when the arm leaves the training data until its controller knows:"
        return Finding(headline, {"the gate's flag": {"delay (ms)": delay}})

    def push(self, *, window: bool) -> Finding:
        """Push a gravity-compensated arm, and measure whether it comes to rest again.

        The friction node's `assist` cancels part of the friction for hand guiding, which must not
        keep the arm moving. The arm is tested with less and with more friction than was fitted.
        """
        ways, figures = np.random.default_rng(self._seed).choice([-1.0, 1.0], len(NAMES)), {}
        motion = motions.ramp(ways, _PUSH_RUN)

        def push(time: float, *_: Floats) -> Floats:
            return np.where(_PUSH_FROM <= time < _PUSH_TO, 3 * plant.coulomb * ways, 0.0)

        # The default timeout is used, because it sets how long a stopped reference is followed.
        with Bridge(self._model, timeout=DEFAULTS.timeout, assist=_ASSIST) as bridge:
            for factor in _FRICTION_FACTORS:
                with Plant(stribeck=True, friction=factor, window=window) as plant:
                    for case, until in {"no reference": 0.0, "reference stops": _PUSH_TO}.items():
                        run = Controller(plant, self._seed).run(
                            motion, bridge, person=push, reference_until=until, delay=_PUSH_DELAY
                        )
                        figures[f"{factor:.0%} friction, {case}"] = _after_push(run)
        headline = f"The worst joint after a push, with {1e3 * _PUSH_DELAY:.0f} ms of delay:"
        return Finding(headline, figures)

    def carry(self, *, window: bool) -> Finding:
        """Measure how well online learning compensates a payload that the model does not include.

        The friction node learns on one side of the home pose. Tracking error is then measured on
        the other side, in poses where the node has not learned.
        """
        practice = motions.sweep(_CARRIED, self._seed + 2, centre=HOME - _ASIDE)
        test = motions.sweep(self._motion.time[-1], self._seed, centre=HOME + _ASIDE)
        with Bridge(self._model, learn=True) as learner, Bridge(self._model) as fitted:
            with Plant(stribeck=True, window=window) as plant:
                empty = Controller(plant, self._seed)
                runs = {"no payload": empty.run(test, fitted)}
                empty.run(motions.sweep(_EMPTY_HANDED, self._seed + 1), learner)
            # Gazebo cannot change a mass while it runs, so the payload is in a second world.
            with Plant(stribeck=True, payload=_PAYLOAD, window=window) as plant:
                loaded = Controller(plant, self._seed)
                loaded.run(practice, learner)
                learner.call(SetBool, "friction_correction/freeze", data=True)
                mass = learner.correction.payload_mass
                runs["payload, learning"] = loaded.run(test, learner)
                runs["payload, not learning"] = loaded.run(test, fitted)
        distance = KDTree(practice.position).query(test.position)[0].min()
        headline = (
            f"{_CARRIED:.0f} s after picking up {_PAYLOAD:g} kg, the node estimates {mass:.2f} kg. "
            f"The test motion is at least {distance:.2f} rad from every pose in which it learned."
        )
        return tracking_finding(headline, runs)

    def let_go(self) -> Finding:
        """Hold an arm under gravity compensation in a few poses, let go, and measure its drift."""

        def hold(time: float, error: Floats, velocity: Floats) -> Floats:
            return np.where(time < _HELD, STIFFNESS * error - DAMPING * velocity, 0.0)

        def drift(pose: Floats, bridge: Bridge | None) -> float:
            still = motions.stay(pose, _HELD + _WATCHED)
            log = self._controller.run(still, bridge, person=hold, reference_until=0).log
            free = log.position[log.time >= _HELD]
            return float(1e3 * abs(free - free[0]).max())

        with Bridge(self._model, assist=_ASSIST) as bridge:
            figures = {
                case: {"drift (mrad)": max(drift(pose, nodes) for pose in _POSES)}
                for case, nodes in {UNCORRECTED: None, STREAM: bridge}.items()
            }
        return Finding(f"The worst joint in the {_WATCHED:g} s after the arm is let go:", figures)


def _after_push(run: Run) -> dict[str, float]:
    """Return three measurements of a run in which the arm was pushed, each for its worst joint.

    They are the largest correction torque after the push, the largest distance from the home pose,
    and the movement in the last half second. The keys are table headings with units.
    """
    time, position = run.log.time, run.log.position
    return {
        "correction (N m)": abs(run.correction[time >= _PUSH_TO]).max(),
        "travel (rad)": abs(position - HOME).max(),
        "drift in the last 0.5 s (mrad)": 1e3 * np.ptp(position[time >= _PUSH_RUN - 0.5], 0).max(),
    }


def report_trials(*, seed: int, short: bool, window: bool) -> Iterator[Section]:
    """Run every friction experiment in Gazebo, and yield an HTML report section for each.

    The arguments are passed to `run_trials`.
    """
    for title, finding in run_trials(seed=seed, short=short, window=window):
        yield finding.section(title)


def run_trials(*, seed: int, short: bool, window: bool) -> Iterator[tuple[str, Finding]]:
    """Run every friction experiment in Gazebo, and yield each one's title and results as it ends.

    Args:
        seed: The random seed for the motions, the noise and the deliberate errors in link masses.
        short: Halve the excitation and the test motion of the arm with Stribeck friction.
        window: Show each world in Gazebo's GUI.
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
