"""The friction model's file. Every name that is stored is spelled here, and nowhere else."""

from pathlib import Path

import numpy as np

from localfit_ros import modelfile
from localfit_ros.arrays import Floats
from localfit_ros.friction.curves import Curves
from localfit_ros.friction.model import FrictionModel, JointSummary, TorqueSource
from localfit_ros.modelfile import Arrays, Header

FORMAT = modelfile.Format("friction", 1)


def save_model(path: Path, model: FrictionModel) -> None:
    """Write the model as one file."""
    header = {
        "joints": model.joints,
        "source": {
            "urdf": model.source.urdf,
            "effort_is_residual": model.source.effort_is_residual,
            "torque_constants": model.source.torque_constants,
            "unit": model.source.unit,
        },
        "period": model.period,
        "summaries": [_pack_summary(summary) for summary in model.summaries],
        "logs": model.logs,
        "held_out": model.held_out,
        "notes": model.notes,
    }
    arrays = {
        **_pack_curves("curves", model.curves),
        **_pack_curves("curves_without_load", model.curves_without_load),
        **_pack_curves("baseline", model.baseline),
        "max_torque": model.max_torque,
        "max_rate": model.max_rate,
        "dead_band": model.dead_band,
        "usual_error": model.usual_error,
        "sample_signals": model.sample_signals,
        "sample_residual": model.sample_residual,
    }
    modelfile.save(path, FORMAT, header, arrays)


def load_model(path: Path) -> FrictionModel:
    """Read a model, and refuse one that could not be run safely."""
    with modelfile.opened(path, FORMAT) as (header, arrays):
        count, source = len(header["joints"]), header["source"]
        return FrictionModel(
            joints=tuple(header["joints"]),
            source=TorqueSource(
                urdf=source["urdf"],
                effort_is_residual=source["effort_is_residual"],
                torque_constants=source["torque_constants"],
                unit=source["unit"],
            ),
            curves=_unpack_curves("curves", arrays, count),
            curves_without_load=_unpack_curves("curves_without_load", arrays, count),
            baseline=_unpack_curves("baseline", arrays, count),
            max_torque=_by_joint(arrays["max_torque"], count),
            max_rate=_by_joint(arrays["max_rate"], count),
            dead_band=_by_joint(arrays["dead_band"], count),
            usual_error=_by_joint(arrays["usual_error"], count),
            period=float(header["period"]),
            summaries=tuple(map(_unpack_summary, header["summaries"])),
            logs=tuple(header["logs"]),
            held_out=header["held_out"],
            notes=tuple(header["notes"]),
            sample_signals=arrays["sample_signals"],
            sample_residual=arrays["sample_residual"],
        )


def _pack_curves(name: str, curves: Curves) -> Arrays:
    return {
        f"{name}.formula": curves.formula,
        f"{name}.bounds": curves.bounds,
        f"{name}.partners": curves.partners,
        f"{name}.tables": curves.tables,
    }


def _unpack_curves(name: str, arrays: Arrays, joints: int) -> Curves:
    curves = Curves(
        formula=arrays[f"{name}.formula"],
        bounds=arrays[f"{name}.bounds"],
        partners=arrays[f"{name}.partners"],
        tables=arrays[f"{name}.tables"],
    )
    curves.check(joints)
    return curves


def _pack_summary(summary: JointSummary) -> Header:
    return {
        "method": summary.method,
        "description": summary.description,
        "terms": summary.terms,
        "stages": summary.stages,
        "held_out_rms": summary.held_out_rms,
    }


def _unpack_summary(stored: Header) -> JointSummary:
    return JointSummary(
        method=stored["method"],
        description=stored["description"],
        terms=stored["terms"],
        stages=stored["stages"],
        held_out_rms=stored["held_out_rms"],
    )


def _by_joint(values: Floats, joints: int) -> Floats:
    if values.shape != (joints,) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("a limit is not one number for each joint")
    return values.astype(float)
