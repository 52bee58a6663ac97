"""Ways to feed a corrector, as the node does."""

import numpy as np

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.torque import SETTLED, MotionRows, along_motion
from localfit_ros.friction.curves import ACCELERATION, POSITION, SIGNALS, VELOCITY
from support.arms import HOME, JOINTS

SPEED = np.array([0.5, -0.3])
STEP = 0.01


class Drive:
    """One state after another at 100 Hz. The reference is the same motion, none, or a speed."""

    def __init__(self, model, **settings):
        self.corrector, self.time = Corrector(model, CorrectorSettings(**settings)), 1.0

    def run(
        self, seconds=1.0, velocity=SPEED, position=HOME, names=JOINTS, before=None, reference=True
    ):
        outputs = []
        for _ in range(round(seconds / STEP)):
            self.time += STEP
            if before:
                before(self.corrector)
            if reference is not False:
                self.corrector.follow(names, position, velocity if reference is True else reference)
            self.corrector.step(self.time, names, position, velocity)
            outputs.append(self.corrector.output.copy())
        return np.array(outputs)


def feed(corrector, log, *, reference=True):
    """The correction for each row of a log."""
    outputs = []
    for state in log.messages():
        if reference:
            corrector.follow(state.names, state.position, state.velocity)
        corrector.step(*state[:5])
        outputs.append(corrector.output.copy())
    return np.array(outputs)


def creeping(model, poses, speed=0.05):
    """The whole correction in each of (n, J) poses, backwards, at rest and forwards: (3, n, J)."""
    signals = np.full((3, len(poses), len(SIGNALS), len(model.joints)), np.nan)
    signals[:, :, POSITION], signals[:, :, ACCELERATION] = poses, 0.0
    signals[:, :, VELOCITY] = np.array([-speed, 0, speed])[:, None, None]
    signals, explained = Dynamics.of(model).along(np.concatenate(signals))
    rows = MotionRows.fitted(np.full(len(signals), SETTLED), signals, explained)
    return along_motion(model, rows).torque.reshape(3, *poses.shape)
