"""A model's predictions and scores on a log."""

from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.adaptation import Adaptation
from localfit_ros.friction.curves import LOAD, VELOCITY
from localfit_ros.friction.limits import REFERENCE_DEAD_BAND
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.motion import MOVING, recover_motion
from localfit_ros.friction.samples import residual_of, signals_of
from localfit_ros.logs import JointLog


@dataclass(frozen=True)
class Score:
    """Errors by joint, over the rows in which that joint moves."""

    rms: dict[str, float]
    nmse: dict[str, float]  # Mean squared error over the variance of the residual torque.

    @property
    def mean_nmse(self) -> float:
        """The average over joints."""
        return float(np.mean(list(self.nmse.values())))


class LogView:
    """One log as a model sees it, with the log's motion taken as the reference."""

    def __init__(self, model: FrictionModel, log: JointLog) -> None:
        self.model = model
        self.log = log.select(model.joints)
        self._body = model.rigid_body()
        self._rows = np.arange(len(log.time))
        self._motion = recover_motion(self.log, prefer_reference=True)
        self.signals = signals_of(self.log, self._motion, self._body, self._rows)
        self.notes = (*self.log.notes, *self._motion.notes)

    def predict(self, model: FrictionModel | None = None) -> tuple[Floats, Floats]:
        """Correction and trust for every row, each (n, J). A bad row gets zero for both."""
        model = model or self.model
        torque, trust = model.curves.predict(self.signals)
        blind = np.isnan(self.signals[:, LOAD]).all(axis=1)
        torque[blind], trust[blind] = model.curves_without_load.predict(self.signals[blind])
        return np.clip(torque, -model.max_torque, model.max_torque), trust

    def adapt(self, *, learn: bool) -> tuple[Floats, Flags]:
        """Go through the log as a node would, so that each row knows only the earlier ones.

        Returns the correction, (n, J), and whether the model still fitted at each row.
        """
        adaptation, log = Adaptation(self.model, learn=learn), self.log
        fitted, fits = self.predict()[0], np.ones(len(log), dtype=bool)
        torque = fitted.copy()
        measured = np.where(
            np.isnan(log.reference_velocity), self.signals[:, VELOCITY], log.velocity
        )
        elapsed = np.zeros(len(log))
        for rows in log.stretches():
            elapsed[rows[1:]] = np.diff(log.time[rows])
        for row in np.flatnonzero(log.valid):
            adaptation.step(
                self.signals[row], measured[row], log.effort[row], torque[row], elapsed[row]
            )
            fits[row] = not adaptation.monitor.alarmed.any()
        moving = abs(self.signals[:, VELOCITY]) > REFERENCE_DEAD_BAND
        torque = np.where(moving, torque, fitted)  # What is learned is for motion too.
        return np.clip(torque, -self.model.max_torque, self.model.max_torque), fits

    def residual(self) -> Floats:
        """The torque that a perfect correction would supply: (n, J)."""
        return residual_of(self.log, self._motion, self.model.source, self._body, self._rows)

    def score(self, corrections: dict[str, Floats]) -> dict[str, Score]:
        """How much residual torque each of these (n, J) corrections leaves."""
        residual = self.residual()
        counted = (abs(self.signals[:, VELOCITY]) > MOVING) & np.isfinite(residual)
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
        return self.score(
            {
                "no correction": np.zeros(self.log.position.shape),
                "Coulomb + viscous": self.predict(self.model.coulomb_viscous())[0],
                "formula": self.predict(self.model.formula_alone())[0],
                "model": self.predict()[0],
            }
        )
