"""Runs a friction model on a recorded log, scores it, and passes or fails each joint."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, root_mean_square
from localfit_ros.errors import InputError
from localfit_ros.friction.control.constants import ALARM, LONG_STEP, LOW_TRUST, SLOW_SPEED
from localfit_ros.friction.control.online.adaptation import Adaptation
from localfit_ros.friction.control.records import OUTPUT, Inputs
from localfit_ros.friction.control.step import ControlStep
from localfit_ros.friction.curves import ACCELERATION, LOAD, VELOCITY, speed_trust
from localfit_ros.friction.fitting.agreement import with_earlier_effort
from localfit_ros.friction.fitting.motion import recover_motion
from localfit_ros.friction.fitting.samples import residual_of, signals_of, with_motor_effort
from localfit_ros.friction.model import METHODS, WORTHWHILE, FrictionModel
from localfit_ros.logs import JointLog, JointMessage

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Score:
    """The torque errors that a correction leaves on one log. Each field is keyed by joint name.

    Attributes:
        rms: The RMS error in N m, over the rows in which the joint moves.
        nmse: The mean squared error over those rows, divided by the variance of the torque that the
            rigid-body model misses.
        slow_rms: The RMS error over the rows in which the joint is at rest or very slow. A joint
            with too few such rows is left out.
        slow_excess: Like `slow_rms`, but counting only the error that exceeds static friction.
    """

    rms: dict[str, float] = field(default_factory=dict)
    nmse: dict[str, float] = field(default_factory=dict)
    slow_rms: dict[str, float] = field(default_factory=dict)
    slow_excess: dict[str, float] = field(default_factory=dict)

    @property
    def mean_nmse(self) -> float:
        """The normalised mean squared error, averaged over the joints."""
        return float(np.mean(list(self.nmse.values())))


class Adapted(NamedTuple):
    """What the friction node would have published for each of a log's n rows.

    Besides the correction, it holds the results of comparing the model with the logged effort.
    """

    correction: Floats  # (n, J)
    fits: Flags  # Whether the model still fitted the effort.
    payload_mass: Floats  # In kg, or NaN while there was no estimate.
    payload_uncertainty: Floats


class OfflineRun:
    """Replays one recorded log through a friction model, as the friction node would process it.

    By default the log's measured motion serves as the controller's reference. Scores need that,
    because the logged effort belongs to the motion that really happened. With `follow_reference`,
    the reference that was logged is used instead, where there is one.
    """

    def __init__(
        self, model: FrictionModel, log: JointLog, *, follow_reference: bool = False
    ) -> None:
        self.model, self._body = model, model.rigid_body()
        self.log = log = with_motor_effort(log.select(model.joints), model.source, self._body)
        self._aligned = with_earlier_effort(log, model.effort_delay or 0.0)
        self._rows = np.arange(len(log))
        recover = partial(recover_motion, log, align=model.effort_delay is not None)
        self._motion = followed = recover()
        if follow_reference and np.isfinite(log.reference_velocity).any():
            followed = recover(prefer_reference=True)
        self.signals = signals_of(log, followed, model.smoothing, self._rows)
        self.notes = (*log.notes, *self._motion.notes)
        # A node was already running before each segment began, so its ramps have finished.
        self._elapsed = np.full(len(log), LONG_STEP)
        for rows in log.stretches():
            self._elapsed[rows[1:]] = np.diff(log.time[rows])

    def predict(self, model: FrictionModel | None = None) -> tuple[Floats, Floats]:
        """Return the correction torque in N m, and its trust from 0 to 1, for every row of the log.

        Both arrays have shape (rows, J), and are zero in invalid rows. `model` is evaluated in
        place of this run's own model if it is given.
        """
        valid, (effort, trust) = self.log.valid, np.zeros((2, *self.log.position.shape))
        found = ControlStep(model or self.model).along(self._elapsed[valid], self.signals[valid])
        effort[valid], trust[valid] = found.effort, found.trust
        return effort, trust

    def adapt(self, *, learn: bool) -> Adapted:
        """Replay the log row by row, with the node's model monitoring and payload estimation.

        Each row's result depends only on the rows so far, as in a live node. With `learn`, the
        correction also includes the payload and the friction changes that are learned online.
        """
        log, adaptation = self.log, Adaptation(self.model, learn=learn)
        control = ControlStep(self.model, online=adaptation.update)
        inputs = Inputs.along(self._elapsed, self.signals)
        inputs.joints["measured_velocity"] = self._motion.velocity
        inputs.joints["measured_effort"] = log.effort
        output, fits = np.zeros(log.position.shape, OUTPUT), np.ones(len(log), dtype=bool)
        mass, uncertainty = np.full((2, len(log)), np.nan)
        measured = ((self._elapsed < LONG_STEP) & ~inputs.joints["fault"].any(axis=1)).tolist()
        for row in np.flatnonzero(log.valid):
            one = slice(row, row + 1)
            step = Inputs(
                inputs.elapsed[one], inputs.signals[one], inputs.joints[one], measured[row]
            )
            output[one], fits[row] = control.run(step), adaptation.fits()
            mass[row], uncertainty[row] = adaptation.payload.mass, adaptation.payload.uncertainty
        return Adapted(np.array(output["effort"]), fits, mass, uncertainty)

    def effort(self) -> Floats:
        """Return the log's measured joint torque in N m, with shape (rows, J).

        The torque is shifted in time to remove the effort delay that was found when the model was
        fitted.
        """
        return self._aligned.effort * self.model.source.torque_constants

    def residual(self) -> Floats:
        """Return the measured torque minus the rigid-body torque, in N m, with shape (rows, J).

        This is the torque that a perfect correction would supply.
        """
        return residual_of(self._aligned, self._motion, self.model.source, self._body, self._rows)

    def slow(self) -> Flags:
        """Return a (rows, J) mask of where a joint is at rest, or too slow to count as moving."""
        return abs(self._motion.velocity) <= SLOW_SPEED

    def too_fast(self) -> Flags:
        """Return a flag for each joint, which is true if the log is too fast for the model.

        Too fast means so far above the speeds in the training data that the friction node would
        warn.
        """
        velocity, fitted = self._motion.velocity, self.model.curves.bounds[:, VELOCITY]
        reached = np.nanmin(velocity, axis=0, initial=0), np.nanmax(velocity, axis=0, initial=0)
        return np.array(
            [
                any(most and speed_trust(speed, most) < LOW_TRUST for speed, most in pairs)
                for pairs in map(zip, np.transpose(reached), fitted)
            ]
        )

    def score(self, corrections: dict[str, Floats]) -> dict[str, Score]:
        """Return the torque errors that each of several corrections would leave on this log.

        `corrections` maps a label to a torque in N m, with shape (rows, J). The result has the same
        labels. InputError is raised if no joint both moves and has logged effort.
        """
        residual, held = self.residual(), self._held_by_friction()
        counted = (abs(self._motion.velocity) > SLOW_SPEED) & np.isfinite(residual)
        powered = np.nan_to_num(self.log.effort).any(axis=1, keepdims=True)
        resting = self.slow() & np.isfinite(residual) & powered
        scores = {label: Score() for label in corrections}
        for joint, name in enumerate(self.model.joints):
            rows, slow = counted[:, joint], resting[:, joint]
            if rows.sum() < _FEWEST_ROWS or np.ptp(self.log.effort[rows, joint]) == 0:
                continue
            for label, correction in corrections.items():
                score, error = scores[label], residual[:, joint] - correction[:, joint]
                score.rms[name] = root_mean_square(error[rows])
                score.nmse[name] = score.rms[name] ** 2 / float(
                    residual[rows, joint].var() or np.nan
                )
                if slow.sum() >= _FEWEST_ROWS:
                    excess = np.maximum(abs(error) - held[:, joint], 0)
                    score.slow_rms[name] = root_mean_square(error[slow])
                    score.slow_excess[name] = root_mean_square(excess[slow])
        if not any(score.rms for score in scores.values()):
            raise InputError(f"{self.log.source} has no joint that both moves and logs effort.")
        return scores

    def compare(self) -> dict[str, Score]:
        """Return the scores of the model and of its simpler baselines, by name."""
        models = self.model.coulomb_viscous(), self.model.formula_alone(), self.model
        corrections = [np.zeros(self.log.position.shape), *(self.predict(one)[0] for one in models)]
        return self.score(dict(zip(METHODS, corrections, strict=True)))

    def _held_by_friction(self) -> Floats:
        """Return how much torque error static friction could hide, for each log row and joint.

        That is the difference, in N m, between the friction in slow forward and slow backward
        motion.
        """
        signals, torques = self.signals.copy(), []
        (signals[:, LOAD],) = ControlStep(self.model).terms(signals, "load")
        signals[:, ACCELERATION] = 0.0
        for speed in SLOW_SPEED, -SLOW_SPEED:
            signals[:, VELOCITY] = speed
            torques.append(self.model.curves.predict(signals)[0])
        return np.asarray(abs(torques[0] - torques[1]) + 2 * self.model.shared_friction())


def with_references(
    messages: Iterable[JointMessage], log: JointLog
) -> Iterator[tuple[JointMessage, JointMessage | None]]:
    """Pair each recorded joint state message with a reference message, to replay both to a node.

    `log` must have been built from `messages`. Each reference has the velocity that
    `OfflineRun.predict` uses, and any logged rigid-body torque in its effort field. A message that
    has no valid row in `log` is paired with None.
    """
    velocity = recover_motion(log, prefer_reference=True).velocity
    rows, nothing = np.flatnonzero(log.valid).tolist()[::-1], np.empty(0)

    def reference(message: JointMessage) -> JointMessage | None:
        if set(log.joints).isdisjoint(message.names):
            return message._replace(effort=nothing)  # Another publisher's joints.
        if not rows or log.time[rows[-1]] not in (message.stamp, message.received):
            return None
        row = rows.pop()
        return message._replace(
            names=log.joints,
            position=log.position[row],
            velocity=velocity[row],
            effort=log.model_effort[row],
        )

    return ((message, reference(message)) for message in messages)


class JointCheck(NamedTuple):
    """Whether a joint's correction is good enough to use, and the reason if there is one."""

    passed: bool
    reason: str = ""

    def describe(self) -> str:
        """Return `pass` or `fail`, followed by any reason."""
        return ": ".join(filter(None, ["pass" if self.passed else "fail", self.reason]))


def check_joints(
    model: FrictionModel, compared: Sequence[Mapping[str, Score]]
) -> list[dict[str, JointCheck]]:
    """Decide whether a model's correction passes or fails, for each joint on each log.

    A joint that no log tests, because it never moves or has no effort, fails on every log.

    Args:
        model: The model to check.
        compared: The scores from `OfflineRun.compare`, one entry for each log.

    Returns:
        For each log, the verdicts by joint name.
    """
    tested = {joint for scores in compared for joint in scores["model"].rms}
    return [
        {
            joint: _check(model, scores, joint)
            for joint in model.joints
            if joint in scores["model"].rms or joint not in tested
        }
        for scores in compared
    ]


def _check(model: FrictionModel, scores: Mapping[str, Score], joint: str) -> JointCheck:
    """Pass or fail one joint's correction, given the `scores` of the model and baselines on a log.

    To pass, the correction must clearly beat no correction, and its error must not be far above the
    error that was measured during fitting. A joint that the model does not correct passes, unless
    the model corrects no joint at all.
    """
    expected, unit = model.expected_error[model.joints.index(joint)], model.source.unit
    if not model.expected_error.any():
        return JointCheck(False, "the model corrects no joint")
    if expected == 0:
        return JointCheck(True, "not corrected")
    if joint not in scores["model"].rms:
        return JointCheck(False, "not tested, as it did not move or logged no effort")
    left = scores["model"].rms[joint]
    if not left <= WORTHWHILE * scores["no correction"].rms[joint]:
        return JointCheck(False, "no better than no correction")
    if left > ALARM * expected:
        reason = f"{left / expected:.1f} times its expected error of {expected:.3g} {unit}"
        return JointCheck(False, reason)
    if (excess := scores["model"].slow_excess.get(joint, 0.0)) > ALARM * expected:
        reason = f"at rest its error is {excess:.3g} {unit} more than static friction can explain"
        return JointCheck(False, reason)
    return JointCheck(True)
