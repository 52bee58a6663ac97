"""`localfit fit`: learn a model, and say how good it is."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from typer import Option, Typer

from localfit_ros.cli import options, reading
from localfit_ros.cli.output import progress, say, show_verdict
from localfit_ros.errors import InputError, LocalfitError

app = Typer(help="Learn a model from recorded data.", no_args_is_help=True)


@app.command()
def friction(
    logs: options.Logs,
    output: options.Output,
    urdf: options.Urdf = None,
    joints: options.Joints = "",
    topic: reading.Topic = None,
    layout: reading.Columns = "",
    time_unit: reading.TimeUnit = "",
    degrees: reading.Degrees = None,
    effort_is_residual: options.EffortIsResidual = False,
    torque_constants: options.TorqueConstants = "1",
    unit: Annotated[str, Option(help="The unit of effort, if it is to stay as logged.")] = "N m",
    arm_adds_gravity: Annotated[
        bool,
        Option(
            "--arm-adds-gravity", help="Effort is the command to an arm that adds gravity itself."
        ),
    ] = False,
) -> None:
    """Fit friction, and with a URDF the errors in its masses."""
    from localfit_ros.friction.fitting.fit import fit_friction
    from localfit_ros.friction.format import FORMAT, save_model
    from localfit_ros.friction.model import TorqueSource
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.arm import arm_verdict
    from localfit_ros.report.verdicts import friction_verdict

    check_replaceable(output, FORMAT)
    if urdf and unit != "N m":
        raise InputError("A URDF gives N m: convert effort with --torque-constants, not --unit.")
    reader = reading.reader_for(logs, topic, joints, layout, time_unit, degrees)
    if urdf:
        reader = reading.with_urdf(reader, logs, urdf)
    elif unit == "N m" and not effort_is_residual:
        reader = reading.with_recorded_urdf(reader, logs)
    source, only = TorqueSource(reader.urdf, effort_is_residual, unit=unit), reader.chosen()
    read = reader.read_all(progress("Reading")(logs), whole_arm=bool(reader.urdf))
    if arm_adds_gravity:
        if not reader.urdf:
            raise InputError("--arm-adds-gravity needs the arm's URDF: give --urdf.")
        source = replace(source, gravity_built_in=True)
        read = [replace(log, effort_is_command=True) for log in read]
    constants = options.constants(torque_constants)
    model = fit_friction(
        read, source, progress("Fitting joints"), only=only, torque_constants=constants
    )
    save_model(output, model)
    show_verdict(friction_verdict(model))
    print()
    show_verdict(arm_verdict(model))
    say(f"Wrote {output}.")


@app.command()
def gate(
    logs: options.Logs,
    output: options.Output,
    joints: options.Joints = "",
    columns: Annotated[
        str,
        Option(
            help="CSV columns in place of joints. x,y,z,qx,qy,qz,qw is a pose.", show_default=False
        ),
    ] = "",
    topic: reading.Topic = None,
    layout: reading.Columns = "",
    time_unit: reading.TimeUnit = "",
    degrees: reading.Degrees = None,
    speeds: Annotated[bool, Option("--speeds", help="Judge joint speeds too.")] = False,
    urdf: options.Urdf = None,
    continuous: Annotated[
        str, Option(help="Joints that wrap, besides those of the URDF: A,B.", show_default=False)
    ] = "",
) -> None:
    """Learn which poses, or which rows of any columns, are familiar."""
    from localfit_ros.gate.fit import fit_column_gate, fit_joint_gate
    from localfit_ros.gate.format import FORMAT, save_gate
    from localfit_ros.logs import read_table
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.verdicts import gate_verdict

    check_replaceable(output, FORMAT)
    if columns and (
        joints or speeds or urdf or continuous or topic or layout or time_unit or degrees
    ):
        raise InputError("--columns is for tables, and goes with none of the options for joints.")
    if columns:
        model = fit_column_gate([read_table(log) for log in logs], options.names(columns))
    else:
        reader = reading.reader_for(logs, topic, joints, layout, time_unit, degrees)
        if urdf:
            reader = reading.with_urdf(reader, logs, urdf)
        else:
            with suppress(LocalfitError):  # It would only say which joints wrap.
                reader = reading.with_recorded_urdf(reader, logs)
        read = reader.read_all(progress("Reading")(logs))
        wrapping = options.names(continuous)
        model = fit_joint_gate(read, urdf=reader.urdf, continuous=wrapping, speeds=speeds)
    save_gate(output, model)
    show_verdict(gate_verdict(model))
    say(f"Wrote {output}.")


@app.command()
def grasps(store: options.Store) -> None:
    """Score a store's hold probabilities by cross-validation, with whole objects held out."""
    from localfit_ros.grasp.fitting.assessment import assess
    from localfit_ros.grasp.store import GraspStore
    from localfit_ros.report.verdicts import grasp_verdict

    with GraspStore(store) as opened:
        outcomes, _ = opened.read()
    show_verdict(grasp_verdict(assess(outcomes, progress("Scoring each fold"))))
