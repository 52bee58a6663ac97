"""The control step's stage that compares measured effort with the model, and learns from it."""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import Box, box, compiled
from localfit_ros.friction.control.constants import BLOCK
from localfit_ros.friction.control.online.comparison import (
    COMPARISON,
    compare,
    joint_facts,
    new_monitor,
    payload_torque,
    update_monitor,
)
from localfit_ros.friction.control.online.effort_check import EffortCheck, check_effort
from localfit_ros.friction.control.online.evidence import BlockSums, add_to_block
from localfit_ros.friction.control.online.learner import OnlineLearner
from localfit_ros.friction.control.online.payload import PayloadEstimator
from localfit_ros.friction.control.online.sample_filter import SampleFilter, learning_target
from localfit_ros.friction.control.records import LEARNED, Inputs
from localfit_ros.friction.curves import VELOCITY
from localfit_ros.friction.model import FrictionModel
from localfit_ros.learn.lwpr.slopes import dot
from localfit_ros.robot.regressor import MOMENTS


class _Payloads(NamedTuple):
    """The payload at each stage between being estimated and being compensated.

    Each field holds a mass in kg and three first moments in kg m.
    """

    estimated: Floats
    accepted: Floats  # The payload to compensate, which is zero unless learning is on.
    applied: Floats  # The payload that is compensated now. It follows `accepted` smoothly.
    frozen: Floats  # The value of `accepted` when learning was frozen.


class AdaptationState(NamedTuple):
    """The arrays that effort checking and payload estimation keep between control steps.

    They are grouped so that compiled code can take them as one argument.
    """

    facts: Structs
    effort: EffortCheck
    monitor: Structs
    sums: BlockSums
    payloads: _Payloads


class Adaptation:
    """Compares measured effort with the friction model while the arm runs, and can learn from it.

    It detects faulty effort readings, monitors the model's error and estimates the payload.

    Args:
        model: The fitted friction model.
        learn: Also compensate the payload, and learn changes in friction by local regression
            (LWPR). If this is false, no torque is added.
    """

    def __init__(self, model: FrictionModel, *, learn: bool) -> None:
        count = len(model.joints)
        self.effort, self.monitor = EffortCheck.start(count), new_monitor(count)
        self.payload = PayloadEstimator(model)
        self.learner = OnlineLearner(model) if learn else None
        self._facts, self._filter = joint_facts(model), SampleFilter.start(count)
        self._sums, self._zero = BlockSums.start(count), np.zeros((1, count))
        self._payloads = _Payloads(*np.zeros((4, MOMENTS)))
        self._state = box(
            AdaptationState(self._facts, self.effort, self.monitor, self._sums, self._payloads)
        )

    def update(self, inputs: Inputs, terms: Structs) -> Structs:
        """Return the payload and friction torque learned so far, and then learn from this step.

        The learning target is the measured effort minus the fitted model's torque. Measured effort
        already includes any correction that was applied, so adding the node's own output to the
        target would count that torque twice.

        Args:
            inputs: The inputs of one control step.
            terms: The fitted model's torque components for that step (MODEL_TERMS).

        Returns:
            The extra torque for each joint, as LEARNED records of shape (1, J).
        """
        learner = self.learner
        friction = learner.predict(inputs.signals[0])[None] if learner else self._zero
        learned, compared, block_is_full = _update(self._state, inputs, terms, friction)
        if block_is_full:
            self.payload.update(*self._sums.take())
            self._accept_payload()
        if learner:
            # LWPR is for friction. It learns other torque only if no payload can be estimated.
            only_friction = math.isfinite(self.payload.smallest)
            checked = self._facts, self.effort.joints, compared
            target = learning_target(self._filter, inputs, *checked, only_friction)
            if len(target) and self.payload.effort_is_verified():
                learner.learn(target, inputs.elapsed[0])
        return learned

    def predict(self, inputs: Inputs, terms: Structs) -> Structs:
        """Return the payload and friction torque learned so far for n states, without learning.

        `terms` holds the fitted model's torque components for the states in `inputs`. The result
        has one LEARNED record for each state and joint, with shape (n, J). It is safe to call this
        from another thread.
        """
        friction = self.learner.predict_many(inputs.signals) if self.learner else 0 * terms["trust"]
        return _learned_torque(self._state, inputs, terms, friction)

    def fits(self) -> bool:
        """Return whether the friction model still agrees with the measured effort.

        The result is false if any joint's error has stayed large, or its effort reading is faulty.
        """
        alarmed, faults = self.monitor["alarmed"], self.effort.joints["fault"]
        return not any(alarmed.tobytes() + faults.tobytes())  # Quicker than NumPy's `any`.

    def take_over(self, old: "Adaptation") -> None:
        """Copy the payload estimate and the learned friction from `old`, when a model is reloaded.

        Both instances must be for the same fitted model. Learned friction is copied only if both
        have learning turned on.
        """
        self.payload.take_over(old.payload)
        self._payloads.estimated[:] = old._payloads.estimated
        if self.learner and old.learner:
            self.learner, self._filter = old.learner, old._filter
            self.effort.joints["confidence"] = old.effort.joints["confidence"]
            for ours, theirs in zip(self._payloads, old._payloads, strict=True):
                ours[:] = theirs

    def reset(self) -> None:
        """Forget the estimated payload, and all friction changes that were learned online."""
        estimated, accepted, _, frozen = self._payloads
        self.payload.reset()
        estimated[:] = accepted[:] = frozen[:] = 0.0
        if self.learner:
            self.learner.reset()

    def _accept_payload(self) -> None:
        """Choose the payload to compensate, from the payload estimator's latest result.

        While learning is on, the estimate is used as it is. While the user has frozen (paused)
        learning, the compensated mass cannot rise above its value at the time of freezing. It still
        falls if the arm puts the payload down.
        """
        estimated, accepted, _, frozen = self._payloads
        estimated[:] = self.payload.carried
        if self.learner and not self.learner.frozen:
            accepted[:] = frozen[:] = estimated
        elif frozen[0]:
            share = min(max(estimated[0] / frozen[0], 0.0), 1.0)
            is_same = share > 0 and (1 - share) * abs(frozen[0]) < self.payload.smallest
            accepted[:] = frozen if is_same else share * frozen


@compiled
def _update(
    boxed: Box[AdaptationState], inputs: Inputs, terms: Structs, friction: Floats
) -> tuple[Structs, Structs, bool]:
    """Compare one control step's effort with the model, and update the fault checks and averages.

    `friction` is the online learner's predicted torque for each joint, with shape (1, J).

    Returns:
        The learned torque to add (LEARNED), each joint's measured and predicted torque
        (COMPARISON), and whether a new interval of averaged effort is ready for the payload
        estimator.
    """
    facts, effort, monitor, sums, (estimated, accepted, applied, _) = boxed.contents
    elapsed, compared = inputs.elapsed[0], np.zeros(len(facts), COMPARISON)
    for moment in range(MOMENTS):
        gap = (applied[moment] - accepted[moment]) * math.exp(-elapsed / BLOCK)
        applied[moment] = accepted[moment] + gap * (abs(gap) > 1e-6)
    learned = _learned_torque(boxed, inputs, terms, friction)
    if not inputs.measured:
        return learned, compared, False

    payload = np.empty(len(facts))
    for joint, velocity in enumerate(inputs.signals[0, VELOCITY]):
        own, term, found = facts[joint], terms[0, joint], compared[joint]
        compare(own, inputs.joints[0, joint], term, velocity, found)
        payload[joint] = payload_torque(own, term, velocity, estimated)
        expected = found["load"] + payload_torque(own, term, velocity, accepted) + found["fitted"]
        found["residual"] = found["effort"] - expected if found["moving"] else np.nan
        found["error"] = (found["residual"] - friction[0, joint]) / own["expected_error"]
    believed = check_effort(effort, facts, compared, payload, elapsed)
    update_monitor(monitor, facts, compared, terms[0], elapsed)
    return learned, compared, add_to_block(sums, facts, compared, terms[0], believed, elapsed)


@compiled
def _learned_torque(
    boxed: Box[AdaptationState], inputs: Inputs, terms: Structs, friction: Floats
) -> Structs:
    """Return the extra torque from online learning: changes in friction, and a payload.

    `friction` is the online learner's predicted torque for n states of J joints, with shape (n, J).
    The result has one LEARNED record for each of those values. Both torques fade out on a joint
    whose effort reading is faulty.
    """
    state, learned = boxed.contents, np.zeros(terms.shape, LEARNED)
    for row, joint in np.ndindex(terms.shape):
        term, result, payload = terms[row, joint], learned[row, joint], state.payloads.applied
        confidence = state.effort.joints[joint]["confidence"]
        torque = payload_torque(
            state.facts[joint], term, inputs.signals[row, VELOCITY, joint], payload
        )
        result["friction"] = confidence * friction[row, joint]
        result["payload"] = confidence * torque
        result["weight"] = confidence * dot(term["unit_weight"], payload)
    return learned
