"""The friction model's file. Every name that is stored is spelled here, and nowhere else."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from localfit_ros import modelfile
from localfit_ros.arrays import Floats
from localfit_ros.friction.ceiling import torque_ceiling
from localfit_ros.friction.curves import LOAD, Curves
from localfit_ros.friction.model import FrictionModel, JointSummary, TorqueSource
from localfit_ros.modelfile import Arrays, Header
from localfit_ros.named import LARGEST_VALUE

FORMAT = modelfile.Format("friction", 2)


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
        "largest_effort": model.largest_effort,
        "summaries": [_pack_summary(summary) for summary in model.summaries],
        "logs": model.logs,
        "held_out": model.held_out,
        "held_out_repeats": model.held_out_repeats,
        "notes": model.notes,
    }
    arrays = {
        **_pack_curves("curves", model.curves),
        **_pack_curves("curves_without_load", model.curves_without_load),
        **_pack_curves("baseline", model.baseline),
        "max_torque": model.max_torque,
        "torque_ceiling": model.torque_ceiling,
        "speed_from_position": model.speed_from_position,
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
        if header["format"] == 1:
            _migrate_from_1(header, arrays)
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
            torque_ceiling=_by_joint(arrays["torque_ceiling"], count, most=np.inf),
            max_rate=_by_joint(arrays["max_rate"], count),
            dead_band=_by_joint(arrays["dead_band"], count),
            usual_error=_by_joint(arrays["usual_error"], count),
            speed_from_position=_by_joint(arrays["speed_from_position"], count) > 0,
            largest_effort=float(header["largest_effort"]),
            summaries=tuple(map(_unpack_summary, header["summaries"])),
            logs=tuple(header["logs"]),
            held_out=header["held_out"],
            held_out_repeats=header["held_out_repeats"],
            notes=tuple(header["notes"]),
            sample_signals=arrays["sample_signals"],
            sample_residual=arrays["sample_residual"],
        )


def _migrate_from_1(header: Header, arrays: Arrays) -> None:
    """Work out what format 2 added, from the notes and the training rows that format 1 kept."""
    joints, source = header["joints"], header["source"]
    if source["urdf"] and "mimic" in source["urdf"]:
        # It was fitted with mimic joints held at zero, so its load must be computed that way.
        robot = ElementTree.fromstring(source["urdf"])
        for joint in robot.findall("joint[mimic]"):
            joint[:] = [part for part in joint if part.tag != "mimic"]
        source["urdf"] = ElementTree.tostring(robot, encoding="unicode")
    load = arrays["sample_signals"][:, LOAD]
    effort = arrays["sample_residual"] + np.nan_to_num(load)
    arrays["torque_ceiling"], _ = torque_ceiling(source["urdf"], joints, load)
    arrays["speed_from_position"] = np.array(
        [any(f": {name}: logged velocity " in note for note in header["notes"]) for name in joints]
    )
    header |= {"largest_effort": np.nanmax(abs(effort)), "held_out_repeats": False}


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


def _by_joint(values: Floats, joints: int, most: float = LARGEST_VALUE) -> Floats:
    if values.shape != (joints,) or not ((values >= 0) & (values <= most)).all():
        raise ValueError("a limit is not one number for each joint")
    return values.astype(float)
