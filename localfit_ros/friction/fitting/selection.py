"""Chooses each joint's formula, local fits and bandwidths by their cross-validated error."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.friction import curves
from localfit_ros.friction.control.constants import SMOOTHINGS
from localfit_ros.friction.curves import ACCELERATION, FIRST_SENSOR, LOAD, SPEED_ONLY
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting import joint_fit
from localfit_ros.friction.fitting.joint_fit import FitSpec, JointData, LocalFit, LocalFitSpec
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.training_data import TrainingData
from localfit_ros.friction.model import FrictionModel

_Input = tuple[int, int]  # An index into `curves.SIGNALS`, and the joint whose signal it is.


def choose_smoothing(identified: FrictionModel, data: TrainingData) -> Ints:
    """Choose, for each joint, the acceleration filter with which friction is fitted best.

    If two filters give almost the same torque error, the one with the more accurate acceleration is
    chosen. `identified` is the model with the arm's masses already fitted.

    Returns:
        Each joint's index into SMOOTHINGS, the list of filter time constants.
    """
    errors = np.full((len(SMOOTHINGS), len(data.joints)), np.inf)
    data = data.rows(stride(len(data.accelerations), tuned.MAX_SELECTION_ROWS))
    for choice in range(len(SMOOTHINGS)):
        samples = data.smoothed(identified, np.full(len(data.joints), choice)).samples
        strays = np.linalg.norm(samples.signals[:, ACCELERATION] - samples.acceleration, axis=0)
        penalty = (strays + 1e-6) ** tuned.SMOOTHING_TIE_BREAK
        for joint in np.flatnonzero(np.isfinite(samples.residual).any(axis=0)).tolist():
            own = JointData(samples, joint)
            fitted = own.terms @ own.fit_formula(joint_fit.WITH_GRAVITY)
            errors[choice, joint] = np.linalg.norm(own.target - fitted) * penalty[joint]
    return np.asarray(errors.argmin(axis=0))


def choose_spec(samples: Samples, joint: int, has_urdf: bool = False) -> FitSpec:
    """Choose the terms of one joint's friction formula, and the local regressions that follow it.

    The search starts from Coulomb plus viscous friction, and keeps each addition only if it lowers
    the cross-validated error. Terms for gravity are tried only if there is no URDF.
    """
    data = JointData(samples.thinned(tuned.MAX_SELECTION_ROWS), joint)
    folds = np.array(data.samples.folds())

    def errors_of(terms: int) -> Floats:
        return np.array([data.target - data.terms @ data.fit_formula(terms, ~one) for one in folds])

    def improves(new: Floats, old: Floats, gain: float) -> bool:
        """Require the gain over all the folds and in most of them, since one may be lucky."""
        after, before = (((one * folds) ** 2).sum(axis=1) for one in (new, old))
        margins = (1 - gain) * before - after
        return bool(margins.sum() > 0 and np.median(margins) > 0)

    terms, stages = joint_fit.COULOMB_VISCOUS, list[LocalFitSpec]()
    errors, weight = errors_of(terms), (joint_fit.WITH_LOAD, joint_fit.WITH_GRAVITY)
    for more in (joint_fit.FRICTION_AND_INERTIA,) if has_urdf else weight:
        if improves(after := errors_of(more), errors, tuned.MIN_GAIN):
            terms, errors = more, after

    others = [(curves.VELOCITY, one) for one in range(samples.residual.shape[1]) if one != joint]
    own = ACCELERATION, LOAD, *range(FIRST_SENSOR, len(curves.SIGNALS))
    for offered, gain in (
        ([(SPEED_ONLY, 0)], tuned.MIN_GAIN),
        (others, tuned.MIN_OTHER_SPEED_GAIN),
        ([(signal, joint) for signal in own], tuned.MIN_GAIN),
        ([(curves.POSITION, joint)], tuned.MIN_POSITION_GAIN),
    ):
        inputs = [one for one in offered if _varies(data, *one)]
        while inputs and sum(one.signal != SPEED_ONLY for one in stages) < curves.STAGES - 1:
            stage, after = _best_stage(data, inputs, errors, folds)
            if not improves(after, errors, gain):
                break
            stages, errors = [*stages, stage], after
            inputs.remove(stage[:2])
    return FitSpec(terms, tuple(stages))


def _varies(data: JointData, signal: int, joint: int) -> bool:
    """Return whether a joint's signal is logged, and varies enough to regress friction on it.

    `signal` is an index into `curves.SIGNALS`. SPEED_ONLY, which means no signal, always passes.
    """
    values = data.samples.signals[:, signal, joint]
    least = tuned.MIN_SENSOR_SPAN if signal >= FIRST_SENSOR else tuned.MIN_SIGNAL_SPAN
    logged = np.isfinite(values).mean() > 0.9
    return signal == SPEED_ONLY or bool(logged and np.nanmax(values) - np.nanmin(values) >= least)


def _best_stage(
    data: JointData, inputs: list[_Input], errors: Floats, folds: Flags
) -> tuple[LocalFitSpec, Floats]:
    """Find the local regression that best reduces a joint's remaining cross-validated error.

    Args:
        data: The joint's n training rows.
        inputs: The candidates for the regression's second input. Its first input is speed.
        errors: The torque error of each fold's model so far, with shape (folds, n).
        folds: A mask of the rows that each fold holds out, in the same shape.

    Returns:
        The best input and bandwidths, and the `errors` that remain after that regression.
    """
    pairs = list(zip(errors, folds, strict=True))
    fits = {
        one: [LocalFit(data, data.second_input(*one)[0], error, ~held) for error, held in pairs]
        for one in inputs
    }

    def remaining(stage: LocalFitSpec, rows: Flags) -> Floats:
        each = zip(fits[stage[:2]], rows, strict=True)
        return np.asarray(errors - [fit.predict(fit.tables(stage), own) for fit, own in each])

    @cache
    def held_out_error(stage: LocalFitSpec) -> float:
        return float((remaining(stage, folds)[folds] ** 2).sum())

    # The input is chosen at two bandwidths. If it helps at all, each bandwidth is searched in turn.
    widths, rough = tuned.BANDWIDTHS, tuned.BANDWIDTHS[1::2]
    noisy = dict.fromkeys((ACCELERATION, LOAD), tuned.MIN_NOISY_BANDWIDTH)
    least = defaultdict(float, noisy | {SPEED_ONLY: widths[-1]})
    screened = [LocalFitSpec(s, j, w, max(w, least[s])) for (s, j), w in product(inputs, rough)]
    best = min(screened, key=held_out_error)
    if held_out_error(best) < (errors[folds] ** 2).sum():
        seconds = [width for width in widths if width >= least[best.signal]]
        best = min((best._replace(speed_bandwidth=one) for one in widths), key=held_out_error)
        best = min((best._replace(second_bandwidth=one) for one in seconds), key=held_out_error)
    return best, remaining(best, np.ones_like(folds))
