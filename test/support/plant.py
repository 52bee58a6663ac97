"""The two-joint arm under a PD controller, as `calibrate` sees an arm. No ROS is involved."""

import numpy as np
import pinocchio

from localfit_ros.calibrate.arm import Sample
from support.arms import HOME, JOINTS, URDF, stribeck

STEP = 0.002
STIFFNESS, DAMPING = np.array([200.0, 100.0]), np.array([20.0, 10.0])


class SimulatedArm:
    """`built_in` is the share of gravity that the arm adds itself. `events` are by the clock."""

    controller, joints = "arm_controller", JOINTS

    def __init__(self, *, built_in=0.0, home=HOME, urdf=URDF, events=None):
        self.urdf, self._built_in, self._events = urdf, built_in, dict(events or {})
        self._model = pinocchio.buildModelFromXML(URDF)
        self._data, self.time = self._model.createData(), 0.0
        self.reference, self._wanted_speed = np.array(home, float), np.zeros(2)
        self.position, self._velocity = self.reference.copy(), np.zeros(2)
        self.parameters = {f"gains.{name}.p": p for name, p in zip(JOINTS, STIFFNESS, strict=True)}
        self.goals, self.motion, self.failure = [], [], ""
        self.others, self.push = {}, np.zeros(2)
        self.corrected = self.silent = self.frozen = self.deaf = False
        for _ in range(200):
            self.poll()
        self.time = 0.0

    def clock(self):
        return self.time

    def latest(self):
        return self._step()

    def positions(self):
        return self.others | dict(zip(JOINTS, self.position, strict=True))

    def is_corrected(self):
        return self.corrected

    def start(self, goal, tolerance):
        self.goals.append(goal)
        time = np.arange(0, goal.time[-1] + STEP / 2, STEP)
        self.motion = list(zip(goal.sample(time), goal.sample(time, 1), strict=True))[::-1]

    def poll(self):
        samples = [self._step() for _ in range(5)]
        return [] if self.silent else samples[-1:]

    def outcome(self):
        return None if self.motion else self.failure

    def cancel(self, hold):
        if not self.deaf:
            self.motion, self._wanted_speed = [], np.zeros(2)
            self.reference = self.position.copy() if hold is None else hold
        return not self.deaf

    def _step(self):
        self.time += STEP
        if self.goals and self._events and self.time > (due := min(self._events)):
            self._events.pop(due)(self)
        if self.motion:
            self.reference, self._wanted_speed = self.motion.pop()
        error = self.reference - self.position
        command = STIFFNESS * error + DAMPING * (self._wanted_speed - self._velocity)
        state = self.position.copy(), self._velocity.copy()
        self._advance(command)
        return Sample(1.0 if self.frozen else 1 + self.time, *state, command, self.reference, error)

    def _advance(self, command):
        model, data = self._model, self._data
        weight = self._built_in * pinocchio.computeGeneralizedGravity(model, data, self.position)
        friction = abs(stribeck(self._velocity)) * np.tanh(self._velocity / 0.03)
        torque = command + weight + self.push - friction
        torque -= pinocchio.nonLinearEffects(model, data, self.position, self._velocity)
        inertia = pinocchio.crba(model, data, self.position) + 0.1 * np.eye(2)  # With the motors'.
        self._velocity += STEP * np.linalg.solve(inertia, torque)
        self.position += STEP * self._velocity
