"""Saves and loads friction models, and migrates the files of earlier releases."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from localfit_ros import modelfile
from localfit_ros.arrays import Floats
from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.couplings import check_couplings, no_couplings
from localfit_ros.friction.curves import COULOMB, INERTIA, LOAD, OFFSET, VISCOUS, Curves
from localfit_ros.friction.effort_limits import highest_limit
from localfit_ros.friction.model import (
    Coefficients,
    Estimate,
    FrictionModel,
    JointSummary,
    TorqueSource,
)
from localfit_ros.modelfile import Arrays, Header
from localfit_ros.named import LARGEST_VALUE, entries_of, fields_of
from localfit_ros.urdf import robot_element

FORMAT = modelfile.Format("friction", 4)

# The names in a file never change. They are those of the model's fields, except for these two and
# for the parts of `Curves`, which are stored in order under the names below.
_STORED_AS = {"expected_error": "usual_error", "highest_limit": "torque_ceiling"}
_CURVES = "curves", "curves_without_load", "baseline"
_CURVE_PARTS = "formula", "bounds", "partners", "tables"
_CHANGES = "parameters", "applied", "tilt", "springs"
_BODY_PARTS = *_CHANGES, "covariance", "supported", "speed", "acceleration"
_BY_JOINT = "max_torque", "max_rate", "dead_band", "expected_error", "smoothing", "friction_by_load"
_SAMPLES = "sample_signals", "sample_residual"
_ARRAYS = *_BY_JOINT, *_SAMPLES, "highest_limit", "speed_from_position", "couplings"
_HEADER = "joints", "largest_effort", "logs", "held_out", "held_out_repeats", "notes"
_IDENTIFIED = "smallest_payload", "coefficients", "effort_delay", "holds_at_rest"
_COMMANDS = "effort_is_command", "gravity_built_in"
_SOURCE = "urdf", "effort_is_residual", "torque_constants", "unit", *_COMMANDS
_SUMMARY = "method", "description", "terms", "stages", "held_out_rms"


def save_model(path: Path, model: FrictionModel) -> None:
    """Write a friction model to one .npz file."""
    header, arrays = fields_of(model, (*_HEADER, *_IDENTIFIED, "layout")), fields_of(model, _ARRAYS)
    header["source"] = fields_of(model.source, _SOURCE)
    header["summaries"] = [fields_of(summary, _SUMMARY) for summary in model.summaries]
    for name, curves in fields_of(model, _CURVES).items():
        arrays |= {f"{name}.{part}": one for part, one in zip(_CURVE_PARTS, curves, strict=True)}
    arrays |= {f"bodies.{part}": getattr(model.bodies, part) for part in _BODY_PARTS}
    arrays = {_STORED_AS.get(name, name): array for name, array in arrays.items()}
    modelfile.save(path, FORMAT, header, arrays)


def load_model(path: Path) -> FrictionModel:
    """Read a friction model file, and upgrade it if an earlier release wrote it.

    Raises:
        FileError: The file cannot be read, or holds a model that could not be run safely.
    """
    with modelfile.opened(path, FORMAT) as (header, arrays):
        arrays |= {name: arrays[stored] for name, stored in _STORED_AS.items() if stored in arrays}
        if header["format"] == 1:
            _migrate_from_1(header, arrays)
        if header["format"] < 3:
            _add_identification(header, arrays)
        if header["format"] < 4:
            _migrate_from_3(header, arrays)
        count, summaries = len(header["joints"]), header["summaries"]
        checked: Header = {name: _curves(name, arrays, count) for name in _CURVES}
        checked |= {name: _by_joint(arrays[name], count) for name in _BY_JOINT}
        bodies = BodyChange(**{part: arrays[f"bodies.{part}"] for part in _BODY_PARTS})
        bodies.check(header["source"]["urdf"], header["joints"])
        check_couplings(arrays["couplings"], count)
        return FrictionModel(
            joints=tuple(header["joints"]),
            source=TorqueSource(**entries_of(header["source"], _SOURCE)),
            bodies=bodies,
            couplings=arrays["couplings"],
            highest_limit=_by_joint(arrays["highest_limit"], count, most=np.inf),
            speed_from_position=_by_joint(arrays["speed_from_position"], count) > 0,
            largest_effort=float(header["largest_effort"]),
            smallest_payload=float(header["smallest_payload"]),
            coefficients={
                joint: Coefficients(*map(Estimate._make, own))
                for joint, own in header["coefficients"].items()
            },
            summaries=tuple(JointSummary(**entries_of(one, _SUMMARY)) for one in summaries),
            logs=tuple(header["logs"]),
            held_out=header["held_out"],
            held_out_repeats=header["held_out_repeats"],
            notes=tuple(header["notes"]),
            sample_signals=arrays["sample_signals"],
            sample_residual=arrays["sample_residual"],
            effort_delay=None if (delay := header["effort_delay"]) is None else float(delay),
            holds_at_rest=bool(header["holds_at_rest"]),
            layout=header.get("layout", {}),
            **checked,
        )


def _migrate_from_1(header: Header, arrays: Arrays) -> None:
    """Upgrade the header and arrays of a friction model file from format 1 to format 2, in place.

    The new fields, such as the upper bound on torque, are derived from the notes and the training
    samples that a format 1 file contains.
    """
    joints, source = header["joints"], header["source"]
    if source["urdf"] and "mimic" in source["urdf"]:
        # It was fitted with mimic joints held at zero, so its load must be computed that way.
        robot = robot_element(source["urdf"])
        for joint in robot.findall("joint[mimic]"):
            joint[:] = [part for part in joint if part.tag != "mimic"]
        source["urdf"] = ElementTree.tostring(robot, encoding="unicode")
    load = arrays["sample_signals"][:, LOAD]
    effort = arrays["sample_residual"] + np.nan_to_num(load)
    arrays["highest_limit"], _ = highest_limit(source["urdf"], joints, load)
    arrays["speed_from_position"] = np.array(
        [any(f": {name}: logged velocity " in note for note in header["notes"]) for name in joints]
    )
    header |= {"largest_effort": np.nanmax(abs(effort)), "held_out_repeats": False}


def _add_identification(header: Header, arrays: Arrays) -> None:
    """Upgrade the header and arrays of a friction model file from format 2 to format 3, in place.

    Format 3 added identified masses and shared motors, of which an older model has none. Payload
    estimation stays off, because what an older model has learned online may include a payload.
    """
    bodies = BodyChange.none(header["source"]["urdf"], header["joints"])
    arrays |= {f"bodies.{part}": getattr(bodies, part) for part in _BODY_PARTS}
    arrays |= {"couplings": no_couplings(), "smoothing": np.full(len(header["joints"]), 0.04)}
    arrays["friction_by_load"] = np.zeros(len(header["joints"]))
    lines = arrays["baseline.formula"][:, [COULOMB, VISCOUS, OFFSET]]
    values = np.column_stack([lines, arrays["curves.formula"][:, INERTIA]])
    named = zip(header["joints"], values.tolist(), strict=True)
    coefficients = {joint: [(one, np.nan) for one in own] for joint, own in named if any(own)}
    header |= {"smallest_payload": np.inf, "coefficients": coefficients}


def _migrate_from_3(header: Header, arrays: Arrays) -> None:
    """Upgrade the header and arrays of a friction model file from format 3 to format 4, in place.

    The new fields say that the arm has no base tilt and no springs, that no delay was removed from
    the logs, and that the logged effort was measured and not commanded.
    """
    header["source"] |= dict.fromkeys(_COMMANDS, False)
    header |= {"effort_delay": None, "holds_at_rest": False}
    none = BodyChange.none(header["source"]["urdf"], header["joints"])
    known = len(arrays["bodies.covariance"])
    none.covariance[:known, :known] = arrays["bodies.covariance"]
    arrays |= {f"bodies.{part}": getattr(none, part) for part in ("tilt", "springs", "covariance")}


def _curves(name: str, arrays: Arrays, joints: int) -> Curves:
    curves = Curves._make(arrays[f"{name}.{part}"] for part in _CURVE_PARTS)
    curves.check(joints)
    return curves


def _by_joint(values: Floats, joints: int, most: float = LARGEST_VALUE) -> Floats:
    if values.shape != (joints,) or not ((values >= 0) & (values <= most)).all():
        raise ValueError("a limit is not one number for each joint")
    return values.astype(float)
