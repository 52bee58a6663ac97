"""Ways to feed a corrector, as the node does."""

import numpy as np

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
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
                self.corrector.set_reference(
                    names, position, velocity if reference is True else reference
                )
            self.corrector.step(self.time, names, position, velocity)
            outputs.append(self.corrector.latest.effort)
        return np.array(outputs)


def feed(corrector, log, *, reference=True):
    """The correction for each row of a log."""
    outputs = []
    for state in log.messages():
        if reference:
            corrector.set_reference(state.names, state.position, state.velocity)
        corrector.step(*state[:5])
        outputs.append(corrector.latest.effort)
    return np.array(outputs)


def creeping(model, poses, speed=0.05):
    """The whole correction in each of (n, J) poses, backwards, at rest and forwards: (3, n, J)."""
    return np.array([model.predict(poses, np.full(poses.shape, v)) for v in (-speed, 0, speed)])
