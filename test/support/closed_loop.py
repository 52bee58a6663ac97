"""The two-joint arm in closed loop with the node's corrector and the controllers' C++ adder."""

import ctypes
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pinocchio

from localfit_ros.friction.control.corrector import ControllerState, Corrector
from localfit_ros.friction.control.records import State
from support.arms import HOME, JOINTS, URDF, make_log
from support.plant import DAMPING, STEP, STIFFNESS, SimulatedArm

ROOT = Path(__file__).parents[2]
FIRMWARE, CONTROLLER, NOBODY = "firmware", "controller", "nobody"
MOTOR_INERTIA, COULOMB, VISCOUS = 0.1, 2.5, 1.0
WATCHDOG = 0.02  # Seconds between the node's checks for silence.
_PAIR = ctypes.c_double * 2


@dataclass(frozen=True)
class TrueArm:
    """How the arm differs from its URDF, and who compensates its gravity.

    Firmware knows the true masses, and a controller knows only the URDF's. Neither is in the
    command that the trajectory controller reports.
    """

    forearm: float = 3.0  # kg. The URDF has 3.
    asymmetry: float = 1.0  # Friction backwards, over friction forwards.
    gravity: str = FIRMWARE

    def urdf(self):
        return URDF.replace('<mass value="3"/>', f'<mass value="{self.forearm}"/>')

    def dry_friction(self):
        """Backwards and forwards."""
        return 2 * COULOMB * np.array([self.asymmetry, 1]) / (1 + self.asymmetry)

    def log(self, seed):
        """With the effort that its motors would measure."""
        backwards, forwards = self.dry_friction()

        def friction(speed):
            return np.where(speed > 0, forwards, -backwards) + VISCOUS * speed

        log = make_log(seed, 20, friction, urdf=self.urdf())
        speed = np.gradient(log.position, log.time, axis=0)
        return replace(
            log, effort=log.effort + MOTOR_INERTIA * np.gradient(speed, log.time, axis=0)
        )


class Physics:
    """Rigid bodies, with dry friction that can stop a joint and never reverse it."""

    def __init__(self, arm, warmth=1.0):
        self.position, self.velocity = np.array(HOME), np.zeros(2)
        self._friction = warmth * arm.dry_friction()
        known = {FIRMWARE: arm.urdf(), CONTROLLER: URDF}.get(arm.gravity)
        self._known = known and _model_and_data(known)
        self._model, self._data = _model_and_data(arm.urdf())
        self._forearm = self._model.inertias[2].copy()

    def carry(self, mass):
        tool = pinocchio.Inertia(mass, np.array([0, 0, 0.4]), np.zeros((3, 3)))
        self._model.inertias[2] = self._forearm + tool

    def advance(self, command):
        """One STEP. Returns the motors' whole torque."""
        model, data, position, velocity = self._model, self._data, self.position, self.velocity
        torque = command
        if self._known:
            torque = command + pinocchio.computeGeneralizedGravity(*self._known, position)
        net = torque - pinocchio.nonLinearEffects(model, data, position, velocity)
        (a, b), (_, c) = pinocchio.crba(model, data, position).tolist()
        a, c = a + MOTOR_INERTIA, c + MOTOR_INERTIA
        inverse = np.array([[c, -b], [-b, a]]) / (a * c - b * b)
        speeds = (velocity + STEP * inverse @ (net - VISCOUS * velocity)).tolist()
        (backwards, forwards), rows, impulses = STEP * self._friction, inverse.tolist(), [0.0, 0.0]
        for joint in (0, 1) * 4:
            wanted = impulses[joint] - speeds[joint] / rows[joint][joint]
            change = min(max(wanted, -forwards), backwards) - impulses[joint]
            impulses[joint] += change
            speeds = [
                speed + share * change for speed, share in zip(speeds, rows[joint], strict=True)
            ]
        self.velocity = np.array(speeds)
        self.position = position + STEP * self.velocity
        return torque


def _model_and_data(urdf):
    model = pinocchio.buildModelFromXML(urdf)
    return model, model.createData()


class ArmToCalibrate(SimulatedArm):
    """A `TrueArm`, as `calibrate` sees it."""

    def __init__(self, arm):
        self._physics = Physics(arm)
        super().__init__()

    def _advance(self, command):
        self._physics.advance(command)
        self.position, self._velocity = self._physics.position, self._physics.velocity


def build_adder(folder):
    """The adder's header as a shared library."""
    source, built = ROOT / "test/controller/adder_shim.cpp", folder / "adder.so"
    options = "-std=c++17", "-shared", "-fPIC", f"-I{ROOT / 'controller/include'}"
    subprocess.run(["g++", *options, source, "-o", built], check=True)
    library, handle, number = ctypes.CDLL(str(built)), ctypes.c_void_p, ctypes.c_double
    library.make.restype, library.destroy.argtypes = handle, [handle]
    library.receive.argtypes = [handle, _PAIR, _PAIR, number, number]
    library.update.argtypes = [handle, _PAIR, number, number, _PAIR]
    return library


@dataclass(frozen=True)
class Trial:
    """What happens to an arm. Times are the arm's own, in seconds."""

    seconds: float = 8.0
    warmth: float = 1.0  # The share of the fitted dry friction that it has today.
    stiffness: float = 1.0  # Times the usual gains. With 0 there is no controller or reference.
    damping: float = 1.0  # Times the usual damping ratio.
    motion: object = None  # Gives the reference's position, speed and acceleration at a time.
    payloads: dict = field(default_factory=dict)  # The mass that it carries from each time on.
    node_stalls: tuple = ()  # Pairs of a start and a duration, as are the next two.
    states_stop: tuple = ()
    clock_pauses: tuple = ()  # The arm stands still in time, and the node's steady clock does not.
    clock_jumps: tuple = ()  # Pairs of a time and a size.
    push: object = None  # Gives the torque from outside at a time.
    control_ends: float = np.inf
    reference_ends: float = np.inf


@dataclass
class Outcome:
    """Each is (steps, 2)."""

    position: np.ndarray
    reference: np.ndarray
    added: np.ndarray

    def peak_error(self, start=0.0):
        return abs(self.reference - self.position)[round(start / STEP) :].max()


class Node:
    """What friction_correction does around its corrector, and the controller around its adder."""

    def __init__(self, library, model, settings, limits=None):
        self.corrector, self._library = Corrector(model, settings), library
        most, rate = (limits[key] if limits else [1e9] * 2 for key in ("max_torque", "max_rate"))
        self._adder, self._deadline = library.make(_PAIR(*most), _PAIR(*rate)), 0.0

    def __del__(self):
        self._library.destroy(self._adder)

    def add(self, command, now, velocity):
        total = _PAIR(*command)
        self._library.update(self._adder, total, now, STEP, _PAIR(*velocity))
        return np.array(total)

    def hear(self, now, controller, *state):
        if controller:
            self.corrector.set_controller_state(controller)
        self.corrector.step(*state)
        measured = self.corrector.reader.measured
        if measured.renewed:
            self._deadline = now + measured.valid_for
        self._publish(now)

    def watch(self, now):
        if now > self._deadline:
            self.corrector.expire(WATCHDOG)
            self._publish(now)

    def _publish(self, now):
        corrector = self.corrector
        lifetime = (
            corrector.reader.measured.valid_for * (corrector.latest.states != State.STALE).any()
        )
        torques = _PAIR(*corrector.latest.effort), _PAIR(*corrector.latest.holding)
        self._library.receive(self._adder, *torques, lifetime, now)


def run(arm, trial, node=None):
    """One trial, with the stock controller alone if there is no node."""
    physics, random = Physics(arm, trial.warmth), np.random.default_rng(0)
    gains = trial.stiffness * STIFFNESS, trial.damping * np.sqrt(trial.stiffness) * DAMPING
    payloads, pauses, rows, steady = dict(trial.payloads), dict(trial.clock_pauses), [], 0.0

    def during(spans):
        return any(start <= time < start + duration for start, duration in spans)

    for step in range(round(trial.seconds / STEP)):
        time, steady = step * STEP, steady + STEP
        if payloads and time >= min(payloads):
            physics.carry(payloads.pop(min(payloads)))
        if pauses and time >= min(pauses):
            for _ in range(round(pauses.pop(min(pauses)) / WATCHDOG)):
                steady += WATCHDOG
                if node and not during(trial.node_stalls):
                    node.watch(steady)
        wanted = trial.motion(time) if trial.motion else (np.array(HOME), np.zeros(2), np.zeros(2))
        controlled = trial.stiffness > 0 and time < trial.control_ends
        own = gains[0] * (wanted[0] - physics.position) + gains[1] * (wanted[1] - physics.velocity)
        own *= controlled
        total = node.add(own, steady, wanted[1]) if node else own
        position, velocity = physics.position, physics.velocity + random.normal(0, 0.001, 2)
        rows.append((position, wanted[0], total - own))
        push = trial.push(time) if trial.push else 0.0
        effort = physics.advance(total + push) - push + random.normal(0, 0.03, 2)
        if not node or during(trial.node_stalls):
            continue
        if not during(trial.states_stop):
            stamp = 1e4 + time + sum(size for when, size in trial.clock_jumps if time >= when)
            reports = controlled and time < trial.reference_ends
            controller = reports and ControllerState(stamp, JOINTS, *wanted, own, total)
            node.hear(steady, controller, stamp, JOINTS, position, velocity, effort)
        if step % round(WATCHDOG / STEP) == 0:
            node.watch(steady)
    return Outcome(*map(np.array, zip(*rows, strict=True)))


def waves(random, start=1.0):
    """A smooth motion that leaves HOME at `start`, at up to 0.6 rad/s."""
    rate, size = (
        random.uniform(0.8, 2.0, 2),
        random.choice([-1, 1], 2) * random.uniform(0.1, 0.3, 2),
    )

    def motion(time):
        phase = rate * max(time - start, 0.0)
        acceleration = size * rate**2 * np.cos(phase) * (time > start)
        return HOME + size * (1 - np.cos(phase)), size * rate * np.sin(phase), acceleration

    return motion
