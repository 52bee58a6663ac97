"""The payload: its mass and centre, once the motion has settled them."""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.friction.control.dynamics import Dynamics
from localfit_ros.friction.control.online.evidence import (
    WEAR,
    Evidence,
    friction_shares,
    without_wear,
)
from localfit_ros.friction.control.online.weighing import BLOCK, Scale
from localfit_ros.friction.control.online.wrong_gain import looks_scaled
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

CLEAR = 3.0  # Standard deviations. A smaller mass could be noise.
REACH = 0.25  # One standard deviation of a payload's centre, in m from its link's origin.

_LONGEST, _SHORTEST, _LATEST = (round(seconds / BLOCK) for seconds in (15.0, 4.0, 1.0))
_CHANGE = 16.0  # The squared error that a new payload must remove, to be taken for one.
_PREFERRED = 4.0  # The same, to choose between two on the latest blocks.
_PREFERRED_AT_REST = 1.0  # There it is measured in the friction that could hide a weight.
_MISFIT = 2.0  # The mean squared error that a joint may be left with, over the usual one.
_WORN_MISFIT = 20.0  # The same in following friction, whose shape changes with its size.
_IMPERFECT = 0.15  # Of a payload's torque: what its own inertia and a torque constant may leave.
_SYSTEMATIC = 0.02  # Of the mass. No motion averages an error in the torque constants away.
_ROUGH = 0.08  # Of a payload: a smaller difference refines it, and is no change.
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
        # Without a load in the effort, a wrong gain cannot be told from a change in friction.
        self._wait = 0 if model.source.effort_is_residual else _SHORTEST
        masses = (dynamics.parameters + model.bodies.parameters)[:, 0]
        self.heaviest = float(masses.sum())
        self._lightest = -float(masses[dynamics.tip :].sum())  # A fitted tool can be taken off.
        self.carried = np.zeros(MOMENTS)  # Mass and first moments, or zero unless clearly there.
        self.reset()
        if math.isfinite(self.smallest):  # These two compile now, and not in a step.
            self._track_wear(self.scale.sums[None].copy())
        looks_scaled(self.scale.sums[None].copy(), self._settled)

    def reset(self) -> None:
        """Know nothing of any payload."""
        self.mass = self.uncertainty = math.nan  # kg
        self.centre = np.full(3, np.nan)  # m
        # Whether the latest effort is what the settled payload would give, or none can be weighed.
        self._explains = math.isinf(self.smallest)
        self._unscaled = 0  # Blocks of motion since effort last looked as if it had a wrong gain.
        self.carried[:] = 0.0
        self._settled, self._spread = np.zeros(MOMENTS), math.nan
        self._changing = False
        self._wear: Floats = np.zeros(len(self.scale.weights))  # Shares of the fitted friction.
        self._blocks: list[Floats] = []  # Of motion, newest first.
        self._latest: list[Floats] = []  # Of motion or rest.

    def effort_is_verified(self) -> bool:
        """Whether effort may be learned from: no push, new payload or wrong gain shows in it."""
        return self._explains and self._unscaled >= self._wait

    def take_over(self, old: "PayloadEstimator") -> None:
        """Go on from another estimator of the same arm."""
        self.carried[:] = old.carried
        vars(self).update(vars(old) | {"scale": self.scale, "carried": self.carried})

    def update(self) -> None:
        """Take in the scale's full block."""
        block, moved = self.scale.take_block()
        self._latest = [block, *self._latest][:_LATEST]
        if moved:
            self._blocks = [block, *self._blocks][:_LONGEST]
            blocks = np.array(self._blocks)
            if math.isfinite(self.smallest):
                self._track_wear(blocks)
                self._changing = self._follow(blocks)
            self._unscaled = 0 if looks_scaled(blocks, self._settled) else self._unscaled + 1
        if math.isinf(self.smallest):
            return
        latest = Evidence.of(without_wear(np.array(self._latest), self._wear))
        self._explains = bool(self._fits(latest, self._settled)[-1]) and not self._changing
        self._publish(stands=self._explains and bool(block.any()))
        gain = (latest.errors(self._settled) - latest.errors(np.zeros(MOMENTS)))[-2:].sum(axis=1)
        if gain.min() > (_PREFERRED if moved else _PREFERRED_AT_REST):
            self.carried[:] = 0.0  # It has been put down, whatever is there now.
        elif not math.isnan(self.mass):
            self.carried[:] = self._settled * (abs(self.mass) > CLEAR * self.uncertainty)

    def _follow(self, blocks: Floats) -> bool:
        """Settle on what has been carried since the newest change. True if that is unsettled."""
        evidence = Evidence.of(without_wear(blocks, self._wear))
        rough, _ = evidence.best(self.heaviest, REACH * self.heaviest)
        likely = REACH * np.maximum(abs(rough[:, 0]), self.smallest)
        payloads, spreads = evidence.best(self.heaviest, likely)
        before, left = (evidence.errors(one).sum(axis=1) for one in (self._settled, payloads))
        gains = before - left - _ROUGH**2 * evidence.sizes(self._settled).sum(axis=1)
        changed = bool(gains.max() > _CHANGE)
        since = int(gains.argmax()) if changed else len(gains) - 1  # The window since the change.
        if changed and self._is_over(evidence, payloads[since], gains):
            del self._blocks[: since + 1]
            return False

        usable = self._possible(evidence, payloads, spreads)
        if changed:  # A wrong gain can pass for a payload and wear together.
            raw = Evidence.of(blocks)
            errors = raw.errors(payloads).sum(axis=1)
            usable &= errors < raw.left_by_gains() + _CHANGE
            is_empty = abs(payloads[:, 0]) < CLEAR * spreads
            usable &= is_empty | (errors < raw.left_by_gains(shared=True) - _PREFERRED)
        usable &= spreads < np.maximum(
            _SETTLED * self.smallest, _SETTLED_SHARE * abs(payloads[:, 0])
        )
        if not len(windows := np.flatnonzero(usable[_SHORTEST - 1 : since + 1])):
            return changed
        longest = windows[-1] + _SHORTEST - 1
        self._settled, self._spread = payloads[longest], spreads[longest]
        if changed:
            del self._blocks[longest + 1 :]
        return False

    def _is_over(self, evidence: Evidence, new: Floats, gains: Floats) -> bool:
        """Whether the latest blocks are back to what was settled, so that a change was a push."""
        if len(gains) <= _LATEST or gains[_LATEST - 1] > _CHANGE / 2:
            return False
        excess = (evidence.errors(new) - evidence.errors(self._settled))[_LATEST - 1].sum()
        return bool(excess > _PREFERRED + gains[_LATEST - 1])

    def _track_wear(self, blocks: Floats) -> None:
        """Friction that has changed looks like weight until a joint reverses, so follow it."""
        evidence = Evidence.of(blocks, WEAR).longest()
        payload, _ = evidence.best(self.heaviest, REACH * self.heaviest)
        if self._fits(evidence, payload, _WORN_MISFIT)[0]:
            shares = friction_shares(blocks, payload[0])
            self._wear = np.where(np.isnan(shares), self._wear, shares)

    def _possible(self, evidence: Evidence, payloads: Floats, spreads: Floats) -> Flags:
        """For each window, whether its payload fits, and is one that this arm could hold."""
        mass, moment = payloads[:, 0], np.linalg.norm(payloads[:, 1:], axis=1)
        near = moment < _FARTHEST * np.maximum(abs(mass), self.smallest)
        liftable = (self._lightest - CLEAR * spreads < mass) & (mass < self.heaviest)
        return np.asarray(self._fits(evidence, payloads) & near & liftable)

    def _fits(self, evidence: Evidence, payload: Floats, misfit: float = _MISFIT) -> Flags:
        """For each window, whether this payload leaves every joint near its usual error."""
        allowed = misfit * evidence.observations + _IMPERFECT**2 * evidence.sizes(payload)
        return np.asarray((evidence.errors(payload) <= allowed).all(axis=1))

    def _publish(self, *, stands: bool) -> None:
        self.mass = self.uncertainty = math.nan
        self.centre = np.full(3, np.nan)
        if stands and not math.isnan(self._spread):
            self.mass = float(self._settled[0])
            self.uncertainty = math.hypot(self._spread, _SYSTEMATIC * self.mass)
            if abs(self.mass) > CLEAR * self.uncertainty:
                self.centre = self._settled[1:] / self.mass
