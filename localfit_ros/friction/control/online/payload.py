"""Estimates the mass and centre of a payload, and follows it as it is picked up and put down."""

import math

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.friction.control import constants
from localfit_ros.friction.control.constants import BLOCK, CLEAR_MASS, PAYLOAD_REACH, PREFERRED
from localfit_ros.friction.control.online.evidence import (
    COLUMNS,
    Evidence,
    friction_shares,
    looks_scaled,
    without_wear,
)
from localfit_ros.friction.model import FrictionModel
from localfit_ros.robot.regressor import MOMENTS

# The windows, as numbers of blocks.
_LONGEST = round(constants.LONGEST_WINDOW / BLOCK)
_SHORTEST = round(constants.SHORTEST_WINDOW / BLOCK)
_LATEST = round(constants.RESPONSE_TIME / BLOCK)


class PayloadEstimator:
    """Estimates a payload's mass and centre of mass from joint effort, by least squares.

    The fit uses the longest recent period of motion that one constant payload can explain. An
    external push is not mistaken for a payload, because it is either too brief for an estimate to
    converge, or causes joint torques that no mass could. During a push, a payload that was already
    estimated stays compensated, and its mass is reported again afterwards.

    Attributes:
        mass: In kg, or NaN while no converged estimate explains the latest effort.
        uncertainty: The standard deviation of `mass`, in kg.
        centre: The centre of mass as x, y and z in m, in the frame of the last link, or NaN.
        carried: The mass and its first moments, or zeros unless a payload is clearly there.
        smallest: The smallest mass that can be detected, in kg. It is infinite if none can.
    """

    def __init__(self, model: FrictionModel) -> None:
        self.smallest = model.smallest_payload
        # Without a load in the effort, a wrong gain cannot be told from a change in friction.
        self._wait = 0 if model.source.effort_is_residual else _SHORTEST
        self.heaviest = self._lightest = 0.0
        if body := model.rigid_body():
            masses = (body.parameters + model.bodies.parameters)[:, 0]
            # A mass is negative if a tool that the arm had in the training logs is taken off.
            self.heaviest, self._lightest = float(masses.sum()), -float(masses[body.tip :].sum())
        self._joints = len(model.joints)
        self.reset()
        self.update(np.zeros((self._joints, COLUMNS)), True)  # Compiles now, and not in a step.
        self.reset()

    def reset(self) -> None:
        """Forget the payload, and all the effort that has been seen."""
        self.mass = self.uncertainty = math.nan  # kg
        self.centre = np.full(3, np.nan)  # m
        # Whether the latest effort is what the estimate predicts, or no payload can be estimated.
        self._explains = math.isinf(self.smallest)
        self._unscaled = 0  # Blocks of motion since effort last looked as if it had a wrong gain.
        self.carried = np.zeros(MOMENTS)
        self._estimate, self._spread = np.zeros(MOMENTS), math.nan
        self._changing = False
        self._wear: Floats = np.zeros(self._joints)  # Shares of the fitted friction.
        self._blocks: list[Floats] = []  # Recent blocks in which the arm moved, newest first.
        self._latest: list[Floats] = []  # The few newest blocks, in motion or at rest.

    def effort_is_verified(self) -> bool:
        """Return whether the recent measured effort is safe to learn friction from.

        It is safe if it shows no external push, no change of payload and no wrong torque constant.
        """
        return self._explains and self._unscaled >= self._wait

    def take_over(self, old: "PayloadEstimator") -> None:
        """Continue from the state of another estimator for the same arm."""
        vars(self).update(vars(old))

    def update(self, block: Floats, moved: bool) -> None:
        """Update the payload estimate with the effort that was averaged over one short interval.

        Args:
            block: Each joint's averaged observation, from `BlockSums.take`, with shape
                (J, COLUMNS).
            moved: Whether the arm was moving for most of the interval.
        """
        self._latest = [block, *self._latest][:_LATEST]
        if moved:
            self._blocks = [block, *self._blocks][:_LONGEST]
            blocks = np.array(self._blocks)
            if math.isfinite(self.smallest):
                self._track_wear(blocks)
                self._changing = self._track_payload(blocks)
            self._unscaled = 0 if looks_scaled(blocks, self._estimate) else self._unscaled + 1
        if math.isinf(self.smallest):
            return
        latest = Evidence.of(without_wear(np.array(self._latest), self._wear))
        self._explains = bool(self._fits(latest, self._estimate)[-1]) and not self._changing
        self._report(is_valid=self._explains and bool(block.any()))
        gain = (latest.errors(self._estimate) - latest.errors(np.zeros(MOMENTS)))[-2:].sum(axis=1)
        # At rest the unit of noise is the static friction that could hide a weight.
        if gain.min() > (PREFERRED if moved else 1):
            self.carried[:] = 0.0  # The old payload is gone, even if another has replaced it.
        elif not math.isnan(self.mass):
            self.carried[:] = self._estimate * (abs(self.mass) > CLEAR_MASS * self.uncertainty)

    def _track_payload(self, blocks: Floats) -> bool:
        """Re-estimate the payload, using only effort from after it was last picked up or put down.

        `blocks` holds the recent intervals of averaged effort, newest first. A change of payload is
        detected when a new estimate fits the latest intervals much better than the current estimate
        does.

        Returns:
            True if the payload seems to have changed, and no new estimate has converged yet.
        """
        evidence = Evidence.of(without_wear(blocks, self._wear))
        rough, _ = evidence.best(self.heaviest, PAYLOAD_REACH * self.heaviest)
        likely = PAYLOAD_REACH * np.maximum(abs(rough[:, 0]), self.smallest)
        payloads, spreads = evidence.best(self.heaviest, likely)
        before, left = (evidence.errors(one).sum(axis=1) for one in (self._estimate, payloads))
        gains = (
            before
            - left
            - constants.CONVERGED_SHARE**2 * evidence.sizes(self._estimate).sum(axis=1)
        )
        changed = bool(gains.max() > PREFERRED**2)
        since = int(gains.argmax()) if changed else len(gains) - 1  # The window since the change.
        usable = self._possible(evidence, payloads, spreads)
        if changed:  # Wrongly scaled effort can look like a payload plus a change in friction.
            raw, is_empty = Evidence.of(blocks), abs(payloads[:, 0]) < CLEAR_MASS * spreads
            left_by_gain = raw.left_by_gains(shared=True) - PREFERRED
            usable &= is_empty | (raw.errors(payloads).sum(axis=1) < left_by_gain)
        usable &= spreads < np.maximum(
            constants.CONVERGED_SHARE_OF_SMALLEST * self.smallest,
            constants.CONVERGED_SHARE * abs(payloads[:, 0]),
        )
        if not len(windows := np.flatnonzero(usable[_SHORTEST - 1 : since + 1])):
            return changed
        longest = windows[-1] + _SHORTEST - 1
        self._estimate, self._spread = payloads[longest], spreads[longest]
        if changed:
            del self._blocks[longest + 1 :]
        return False

    def _track_wear(self, blocks: Floats) -> None:
        """Re-estimate how much each joint's friction has changed since the model was fitted.

        While a joint moves in one direction, extra friction cannot be told from a payload's weight,
        so only joints that moved in both directions are updated. `blocks` holds the recent
        intervals of averaged effort.
        """
        evidence = Evidence.of(blocks, constants.WEAR).longest()
        payload, _ = evidence.best(self.heaviest, PAYLOAD_REACH * self.heaviest)
        shares = friction_shares(blocks, payload[0])
        self._wear = np.where(np.isnan(shares), self._wear, shares)

    def _possible(self, evidence: Evidence, payloads: Floats, spreads: Floats) -> Flags:
        """Flag the payload estimates that fit the measured effort and have a plausible mass.

        There is one estimate in `payloads` for each time window in `evidence`, and `spreads` holds
        the standard deviations of their masses. A plausible mass is less than the arm's own. It may
        be negative, as when a tool is taken off, but not by clearly more than the last link weighs.
        """
        mass = payloads[:, 0]
        liftable = (self._lightest - CLEAR_MASS * spreads < mass) & (mass < self.heaviest)
        return np.asarray(self._fits(evidence, payloads) & liftable)

    def _fits(self, evidence: Evidence, payload: Floats) -> Flags:
        """Flag the time windows in which `payload` explains every joint's effort, to within noise.

        `evidence` holds each window's least-squares sums. A heavier payload is allowed more error.
        """
        allowed = (
            constants.ALLOWED_ERROR * evidence.observations
            + constants.PAYLOAD_MODEL_ERROR** 2 * evidence.sizes(payload)
        )
        return np.asarray((evidence.errors(payload) <= allowed).all(axis=1))

    def _report(self, *, is_valid: bool) -> None:
        self.mass = self.uncertainty = math.nan
        self.centre = np.full(3, np.nan)
        if is_valid and not math.isnan(self._spread):
            self.mass = float(self._estimate[0])
            self.uncertainty = math.hypot(self._spread, constants.TORQUE_ACCURACY * self.mass)
            if abs(self.mass) > CLEAR_MASS * self.uncertainty:
                self.centre = self._estimate[1:] / self.mass
