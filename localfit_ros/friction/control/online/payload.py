"""The payload: its mass and centre, once the motion has settled them."""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.online.weighing import BLOCK, Evidence, Scale
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

CLEAR = 3.0  # Standard deviations. A smaller mass could be noise.
REACH = 0.25  # One standard deviation of a payload's centre, in m from its link's origin.

_LONGEST, _SHORTEST, _LATEST = (round(seconds / BLOCK) for seconds in (15.0, 4.0, 1.0))
_CHANGE = 16.0  # The squared error that a new payload must remove, to be taken for one.
_PREFERRED = 4.0  # The same, to choose between two on the latest blocks.
_MISFIT = 2.0  # The mean squared error that a joint may be left with, over the usual one.
_IMPERFECT = 0.15  # Of a payload's torque: what its own inertia and a torque constant may leave.
_SETTLED, _SETTLED_SHARE = 0.6, 0.08  # Of the smallest payload, and of the mass.
_FARTHEST = 3 * REACH


class PayloadEstimator:
    """Least squares on the newest motion that one payload explains, at every joint.

    A push is brief, or loads the joints as no weight could, and so it settles nothing. What was
    settled before it stands again once it has ended.
    """

    def __init__(self, model: FrictionModel, dynamics: Dynamics) -> None:
        self.scale = Scale.of(model, dynamics)
        self.smallest = model.smallest_payload
        masses = (dynamics.parameters + model.bodies.parameters)[:, 0]
        self.heaviest = float(masses.sum())
        self._lightest = -float(masses[-1:].sum())  # A tool that was fitted can be taken off.
        self.carried = np.zeros(MOMENTS)  # Mass and first moments, or zero unless clearly there.
        self.reset()

    def reset(self) -> None:
        """Know nothing of any payload."""
        self.mass = self.uncertainty = math.nan  # kg
        self.centre = np.full(3, np.nan)  # m
        self.pending = 0.0  # Seconds for which a change has looked like a payload, unsettled.
        self.carried[:] = 0.0
        self._settled, self._spread = np.zeros(MOMENTS), math.nan
        self._blocks: list[Floats] = []  # Of motion, newest first.
        self._latest: list[Floats] = []  # Of motion or rest.

    def take_over(self, old: "PayloadEstimator") -> None:
        """Go on from another estimator of the same arm."""
        self.carried[:] = old.carried
        vars(self).update(vars(old) | {"scale": self.scale, "carried": self.carried})

    def update(self) -> None:
        """Take in the scale's full block."""
        block, moved = self.scale.take_block()
        if math.isinf(self.smallest):
            return
        self._latest = [block, *self._latest][:_LATEST]
        if moved:
            self._blocks = [block, *self._blocks][:_LONGEST]
            self._follow(Evidence.of(np.array(self._blocks)))
        latest = Evidence.of(np.array(self._latest))
        stands = self._fits(latest, self._settled)[-1] and block.any() and not self.pending
        self._publish(stands=bool(stands))
        gain = (latest.errors(self._settled) - latest.errors(np.zeros(MOMENTS)))[-2:].sum(axis=1)
        if gain.min() > _PREFERRED * (1 if moved else 0.25):
            self.carried[:] = 0.0  # It has been put down, whatever is there now.
        elif stands:
            self.carried[:] = self._settled * (abs(self.mass) > CLEAR * self.uncertainty)

    def _follow(self, evidence: Evidence) -> None:
        """Find the newest change, and settle on what has been carried since."""
        rough, _ = evidence.best(self.heaviest, REACH * self.heaviest)
        likely = REACH * np.maximum(abs(rough[:, 0]), self.smallest)
        payloads, spreads = evidence.best(self.heaviest, likely)
        before = evidence.errors(self._settled).sum(axis=1)
        left = evidence.errors(payloads).sum(axis=1)
        gains = before - left
        changed = gains.max() > _CHANGE
        since = int(gains.argmax()) + 1 if changed else len(gains)
        if changed and since > _LATEST:
            after = evidence.errors(payloads[since - 1]).sum(axis=1)
            if after[_LATEST - 1] - before[_LATEST - 1] > _PREFERRED + gains[_LATEST - 1]:
                del self._blocks[:since]  # It is over, so it was a push.
                self.pending = 0.0
                return

        mass, moment = payloads[:, 0], np.linalg.norm(payloads[:, 1:], axis=1)
        possible = self._fits(evidence, payloads) & (left < evidence.left_by_gains + _CHANGE)
        possible &= (self._lightest - CLEAR * spreads < mass) & (mass < self.heaviest)
        possible &= moment < _FARTHEST * np.maximum(abs(mass), self.smallest)
        settled = spreads < np.maximum(_SETTLED * self.smallest, _SETTLED_SHARE * abs(mass))
        if len(windows := np.flatnonzero((possible & settled)[_SHORTEST - 1 : since])):
            longest = windows[-1] + _SHORTEST - 1
            self._settled, self._spread, self.pending = payloads[longest], spreads[longest], 0.0
            del self._blocks[longest + 1 if changed else _LONGEST :]
        else:
            looks_like_one = changed and gains[since - 1] > left[since - 1]
            self.pending = self.pending + BLOCK if looks_like_one else 0.0

    def _fits(self, evidence: Evidence, payload: Floats) -> Flags:
        """For each window, whether this payload leaves every joint near its usual error."""
        size = np.maximum(evidence.errors(np.zeros(MOMENTS)), 0.0)
        allowed = _MISFIT * evidence.observations + _IMPERFECT**2 * size
        return np.asarray((evidence.errors(payload) <= allowed).all(axis=1))

    def _publish(self, *, stands: bool) -> None:
        self.mass = self.uncertainty = math.nan
        self.centre = np.full(3, np.nan)
        if stands and not math.isnan(self._spread):
            self.mass, self.uncertainty = float(self._settled[0]), float(self._spread)
            if abs(self.mass) > CLEAR * self.uncertainty:
                self.centre = self._settled[1:] / self.mass
