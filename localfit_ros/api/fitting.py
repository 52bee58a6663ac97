"""Reads the user's logs and URDF, and fits a friction model or a gate to them."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from localfit_ros.arrays import Progress
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.logs import JointLog, Layout, LogReader, read_table
from localfit_ros.named import name_list
from localfit_ros.urdf import read_urdf

if TYPE_CHECKING:
    from localfit_ros.friction.model import FrictionModel
    from localfit_ros.gate.model import Gate

Log = str | Path | JointLog


def fit_friction(
    logs: Log | Sequence[Log],
    *,
    urdf: str | Path | None = None,
    joints: Sequence[str] = (),
    topic: str | None = None,
    layout: Layout | str | None = None,
    torque_constants: float | Sequence[float] | Mapping[str, float] = 1.0,
    unit: str = "N m",
    effort_is_residual: bool = False,
    arm_adds_gravity: bool = False,
    progress: Progress = iter,
) -> "FrictionModel":
    """Fit each joint's friction and, with a URDF, the errors in the URDF's masses.

    Args:
        logs: Recordings of the moving arm: bags, CSV files or `JointLog` arrays. They need
            position in rad or m, and effort. Velocity is optional.
        urdf: The arm's URDF or xacro file. The default is the robot_description in the bags. With
            neither, the logs need `model_effort` columns, or `effort_is_residual` must be true.
        joints: The joints to correct. The default is all of them.
        topic: The topic to read, if a bag has several that hold joint states.
        layout: The column names and units of CSV logs that are not in this package's format.
        torque_constants: N m for each unit of logged effort, such as amperes. Give one number for
            all joints, a mapping by joint name, or a number for each joint. Those numbers follow
            the order of `joints` if it is given, or else of the URDF, or else of the log.
        unit: The unit of effort, if it is to stay as it was logged. A URDF requires N m.
        effort_is_residual: Gravity and inertia have already been subtracted from the effort.
        arm_adds_gravity: The effort is the command to an arm that adds gravity torque itself.
        progress: Wraps each long loop, as `tqdm.tqdm` does.

    Returns:
        The fitted model. Its `notes` say what was left out of the fit, and why.

    Raises:
        InputError: The logs contradict physics or the URDF, or no joint has enough data.
        FileError: A log or the URDF cannot be read.
    """
    from localfit_ros.friction.fitting import fit
    from localfit_ros.friction.model import TorqueSource

    if urdf and unit != "N m":
        raise InputError(
            f"A URDF gives torque in N m, so the unit cannot be {unit!r}. Convert the effort "
            "with torque constants (--torque-constants)."
        )
    given, paths = _logs_and_paths(logs)
    reader, notes = _reader(topic, layout, joints), list[str]()
    if urdf or (unit == "N m" and not effort_is_residual):
        reader, notes = with_urdf(reader, paths, urdf)
    read = reader.read_all(progress(given), whole_arm=bool(reader.urdf))
    if arm_adds_gravity:
        if not reader.urdf:
            raise InputError("An arm that adds gravity itself needs its URDF: give --urdf.")
        read = [replace(log, effort_is_command=True) for log in read]
    if hasattr(torque_constants, "keys"):  # A pandas Series has keys too, but is not a Mapping.
        torque_constants = dict(torque_constants)  # type: ignore[arg-type]
    else:
        torque_constants = np.atleast_1d(torque_constants).tolist()
    source = TorqueSource(
        reader.urdf, effort_is_residual, unit=unit, gravity_built_in=arm_adds_gravity
    )
    model = fit.fit_friction(
        read, source, progress, only=reader.chosen(), torque_constants=torque_constants
    )
    return replace(model, notes=(*notes, *model.notes))


def fit_gate(
    logs: Log | Sequence[Log],
    *,
    urdf: str | Path | None = None,
    joints: Sequence[str] = (),
    topic: str | None = None,
    layout: Layout | str | None = None,
    speeds: bool = False,
    continuous: Sequence[str] = (),
    columns: Sequence[str] = (),
    progress: Progress = iter,
) -> "Gate":
    """Fit a gate that flags poses, or rows of a table, that are unlike the training data.

    Args:
        logs: Recordings of normal operation: bags, CSV files or `JointLog` arrays.
        urdf: The arm's URDF or xacro file, which says which joints are continuous. The default
            is the robot_description in the bags, if there is one.
        joints: The joints to watch. The default is all of them.
        topic: The topic to read, if a bag has several that hold joint states.
        layout: The column names and units of CSV logs that are not in this package's format.
        speeds: Compare joint velocities as well as positions.
        continuous: Joints whose angles wrap around, in addition to those in the URDF.
        columns: Fit on these CSV columns instead of on joints. The columns x, y, z, qx, qy, qz
            and qw together are a Cartesian pose.
        progress: Wraps each long loop, as `tqdm.tqdm` does.

    Raises:
        InputError: The options contradict each other, or a log has too few usable rows.
        FileError: A log or the URDF cannot be read.
    """
    from localfit_ros.gate.fit import fit_column_gate, fit_joint_gate

    given, paths = _logs_and_paths(logs)
    reader, notes = _reader(topic, layout, joints), list[str]()
    if columns:
        if given != paths or urdf or speeds or continuous or reader != LogReader():
            raise InputError("--columns is for CSV tables, so it takes no options for joints.")
        return fit_column_gate([read_table(path) for path in paths], name_list(columns))
    # A recorded URDF only says which joints wrap, so the fit can do without an unusable one.
    with nullcontext() if urdf else suppress(LocalfitError):
        reader, notes = with_urdf(reader, paths, urdf)
    read = reader.read_all(progress(given))
    gate = fit_joint_gate(read, urdf=reader.urdf, continuous=name_list(continuous), speeds=speeds)
    return replace(gate, notes=[*notes, *gate.notes])


def with_urdf(
    reader: LogReader, paths: Sequence[Path], urdf: str | Path | None
) -> tuple[LogReader, list[str]]:
    """Return a copy of a log reader that has the arm's URDF, and any notes for the user.

    The URDF is read from the file `urdf` or, if that is None, from robot_description in the bags
    among `paths`. In that case a note says which bag it came from. The URDF's joints are renamed to
    match the first bag. If no URDF is found, the new reader has none.
    """
    text, notes = None, []
    if urdf:
        text = read_urdf(Path(urdf).expanduser())
    elif found := reader.recorded_urdf(paths):
        text, notes = found[0], [f"The URDF was read from {found[1]}."]
    return replace(reader, urdf=text).spelled_as_recorded(paths), notes


def _logs_and_paths(logs: Log | Sequence[Log]) -> tuple[list[Path | JointLog], list[Path]]:
    """Return all the logs as a list of Paths and JointLogs, and a second list of only the Paths."""
    # Iterating over a DataFrame would give its column names, which could be mistaken for paths.
    listed: list[Any] = [logs] if isinstance(logs, Log) or hasattr(logs, "columns") else list(logs)
    if not listed or not all(isinstance(log, Log) for log in listed):
        raise InputError(
            "Give at least one log. A log is the path of a bag or a CSV file, or a JointLog, which "
            "JointLog.of makes from arrays."
        )
    given = [log if isinstance(log, JointLog) else Path(log).expanduser() for log in listed]
    return given, [log for log in given if isinstance(log, Path)]


def _reader(topic: str | None, layout: Layout | str | None, joints: Sequence[str]) -> LogReader:
    layout = Layout.of(layout)
    return LogReader(topic, replace(layout, joints=tuple(name_list(joints) or layout.joints)))
