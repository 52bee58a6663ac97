"""`localfit fit`: learn a model, and say how good it is."""

from typing import Annotated

from typer import Option, Typer

from localfit_ros.cli import options
from localfit_ros.cli.output import progress, say, show_verdict
from localfit_ros.errors import InputError

app = Typer(help="Learn a model from recorded data.", no_args_is_help=True)


@app.command()
def friction(
    logs: options.Logs,
    output: options.Output,
    urdf: options.Urdf = None,
    joints: options.Joints = "",
    topic: options.Topic = None,
    effort_is_residual: options.EffortIsResidual = False,
    torque_constants: options.TorqueConstants = "1",
    unit: Annotated[str, Option(help="The unit of effort, if it is to stay as logged.")] = "N m",
) -> None:
    """Fit friction, and with a URDF the errors in its masses."""
    from localfit_ros.friction.fitting.fit import fit_friction
    from localfit_ros.friction.fitting.samples import read_for_fitting
    from localfit_ros.friction.format import FORMAT, save_model
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.arm import arm_verdict
    from localfit_ros.report.verdicts import friction_verdict

    check_replaceable(output, FORMAT)
    if urdf and unit != "N m":
        raise InputError("A URDF gives N m: convert effort with --torque-constants, not --unit.")
    source, only = options.torque_source(urdf, effort_is_residual, unit), options.names(joints)
    read = [read_for_fitting(log, source, only, topic) for log in progress("Reading")(logs)]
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
    topic: options.Topic = None,
    speeds: Annotated[bool, Option("--speeds", help="Judge joint speeds too.")] = False,
    urdf: options.Urdf = None,
    continuous: Annotated[
        str, Option(help="Joints that wrap, besides those of the URDF: A,B.", show_default=False)
    ] = "",
) -> None:
    """Learn which poses, or which rows of any columns, are familiar."""
    from localfit_ros.gate.fit import fit_column_gate, fit_joint_gate
    from localfit_ros.gate.format import FORMAT, save_gate
    from localfit_ros.logs import read_log, read_table
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.verdicts import gate_verdict
    from localfit_ros.urdf import read_urdf

    check_replaceable(output, FORMAT)
    if columns and (joints or speeds or urdf or continuous or topic):
        raise InputError("--columns is for tables, and goes with none of the options for joints.")
    if columns:
        model = fit_column_gate([read_table(log) for log in logs], options.names(columns))
    else:
        wanted = options.names(joints) or None
        read = [read_log(log, joints=wanted, topic=topic) for log in progress("Reading")(logs)]
        described = read_urdf(urdf) if urdf else None
        wrapping = options.names(continuous)
        model = fit_joint_gate(read, urdf=described, continuous=wrapping, speeds=speeds)
    save_gate(output, model)
    show_verdict(gate_verdict(model))
    say(f"Wrote {output}.")


@app.command()
def grasps(store: options.Store) -> None:
    """Score the vote and choose its leaf size, with whole objects held out."""
    from localfit_ros.grasp.fitting.assessment import assess
    from localfit_ros.grasp.fitting.fit import tune
    from localfit_ros.grasp.store import GraspStore
    from localfit_ros.report.verdicts import grasp_verdict

    with GraspStore(store) as opened:
        outcomes, _ = opened.read()
        assessment = assess(outcomes, tuned=True, progress=progress("Tuning in each fold"))
        tuning = tune(outcomes)
        opened.set_tuning(tuning)
    show_verdict(grasp_verdict(assessment, tuning))
    say(f"Kept the choice in {store}.")
