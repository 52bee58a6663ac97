"""A log in place of a live arm: its reference, and a model's predictions and scores on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.control.dynamics import Dynamics, evaluate_dynamics
from localfit_ros.friction.control.online.adaptation import Adaptation
from localfit_ros.friction.control.torque import (
    SETTLED,
    Inputs,
    Measured,
    MotionRows,
    Outputs,
    along_motion,
)
from localfit_ros.friction.fitting.motion import MOVING, recover_motion
from localfit_ros.friction.fitting.samples import residual_of, signals_of
from localfit_ros.friction.model import RIVALS, FrictionModel
from localfit_ros.logs import JointLog, JointMessage


@dataclass(frozen=True)
class Score:
    """Errors by joint, over the rows in which that joint moves."""

    rms: dict[str, float]
    nmse: dict[str, float]  # Mean squared error over the variance of the residual torque.

    @property
    def mean_nmse(self) -> float:
        """The average over joints."""
        return float(np.mean(list(self.nmse.values())))


class Adapted(NamedTuple):
    """What a node would have published at each of a log's rows."""

    correction: Floats  # (n, J)
    fits: Flags
    payload_mass: Floats
    payload_uncertainty: Floats


class OfflineRun:
    """One log as a node would see it, with the log's motion as the reference.

    Effort belongs to the motion that was measured, so scores need that one. `follow_reference`
    takes the reference that was logged instead, where there is one.
    """

    def __init__(
        self, model: FrictionModel, log: JointLog, *, follow_reference: bool = False
    ) -> None:
        self.model = model
        self.log = log = log.select(model.joints)
        self._body = model.rigid_body()
        self._rows = np.arange(len(log))
        self._motion = followed = recover_motion(log)
        if follow_reference and np.isfinite(log.reference_velocity).any():
            followed = recover_motion(log, prefer_reference=True)
        self.signals = signals_of(log, followed, model.smoothing, self._rows)
        self.notes = (*log.notes, *self._motion.notes)
        self._elapsed, self._starts = np.zeros(len(log)), np.zeros(len(log), dtype=bool)
        for rows in log.stretches():
            self._elapsed[rows[1:]], self._starts[rows[0]] = np.diff(log.time[rows]), True

    def predict(self, model: FrictionModel | None = None) -> tuple[Floats, Floats]:
        """Correction and trust for every row, each (n, J). A bad row gets zero for both."""
        outputs = self._publish(model or self.model)
        return outputs.torque, outputs.trust

    def adapt(self, *, learn: bool) -> Adapted:
        """Go through the log as a node would, so that each row knows only the earlier ones."""
        log, count, dynamics = self.log, len(self.log.joints), Dynamics.of(self.model)
        inputs, outputs = Inputs.empty(count), Outputs.zero(count)
        measured = Measured(*np.full((2, count), np.nan))
        adaptation = Adaptation(self.model, dynamics, inputs, measured, outputs, learn=learn)
        frozen = self._publish(self.model)
        learned, payload = np.zeros((2, *frozen.torque.shape))
        fits, (mass, uncertainty) = np.ones(len(log), dtype=bool), np.full((2, len(log)), np.nan)
        for row in np.flatnonzero(log.valid):
            inputs.signals[:] = self.signals[row]
            evaluate_dynamics(dynamics, inputs.signals, inputs.dynamic)
            adaptation.add_learned(self._elapsed[row])
            learned[row], payload[row] = inputs.learned, np.nan_to_num(inputs.payload)
            measured.speed[:], measured.effort[:] = self._motion.velocity[row], log.effort[row]
            outputs.fitted[:], outputs.trust[:] = frozen.fitted[row], frozen.trust[row]
            adaptation.observe(self._elapsed[row])
            fits[row] = adaptation.fits()
            mass[row], uncertainty[row] = adaptation.payload.mass, adaptation.payload.uncertainty
        published = self._publish(self.model, learned, payload) if learn else frozen
        return Adapted(published.torque, fits, mass, uncertainty)

    def residual(self) -> Floats:
        """The torque that a perfect correction would supply: (n, J)."""
        return residual_of(self.log, self._motion, self.model.source, self._body, self._rows)

    def score(self, corrections: dict[str, Floats]) -> dict[str, Score]:
        """How much residual torque each of these (n, J) corrections leaves."""
        residual = self.residual()
        counted = (abs(self._motion.velocity) > MOVING) & np.isfinite(residual)
        scores = {label: Score({}, {}) for label in corrections}
        for joint, name in enumerate(self.model.joints):
            rows = counted[:, joint]
            if rows.sum() < 10 or np.ptp(self.log.effort[rows, joint]) == 0:
                continue
            for label, correction in corrections.items():
                squared = float(np.mean((residual - correction)[rows, joint] ** 2))
                scores[label].rms[name] = squared**0.5
                scores[label].nmse[name] = squared / float(residual[rows, joint].var() or np.nan)
        if not any(score.rms for score in scores.values()):
            raise InputError(f"{self.log.source} has no joint that both moves and logs effort.")
        return scores

    def compare(self) -> dict[str, Score]:
        """The model's score beside those of its simpler rivals."""
        models = self.model.coulomb_viscous(), self.model.formula_alone(), self.model
        corrections = [np.zeros(self.log.position.shape), *(self.predict(one)[0] for one in models)]
        return self.score(dict(zip(RIVALS, corrections, strict=True)))

    def _publish(self, model: FrictionModel, *online: Floats) -> Outputs:
        """The node was running before each stretch began, so its ramps start at their ends."""
        valid, rows = self.log.valid, Outputs.zero(*self.log.position.shape)
        elapsed = np.where(self._starts, SETTLED, self._elapsed)[valid]
        motion = MotionRows.fitted(elapsed, *Dynamics.of(model).along(self.signals[valid]))
        if online:
            learned, payload = online
            motion = motion._replace(learned=learned[valid], payload=payload[valid])
        found = along_motion(model, motion)
        for whole, part in zip(rows, found, strict=True):
            whole[valid] = part
        return rows


def with_references(
    messages: Iterable[JointMessage], log: JointLog
) -> Iterator[tuple[JointMessage, JointMessage | None]]:
    """Each of the messages that `log` was made of, with its reference if it has one.

    The reference has the speed that `predict` takes, and any model torque as its effort.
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
