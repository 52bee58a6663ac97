"""`localfit fit`, which fits a model and prints how accurate it is."""

from typing import Annotated

from typer import Option, Typer

import localfit_ros
from localfit_ros.cli import options
from localfit_ros.cli.options import Optionally
from localfit_ros.cli.output import progress, say, show_verdict

app = Typer(help="Learn a model from recorded data.", no_args_is_help=True)


@app.command()
@options.with_groups
def friction(
    logs: options.Logs,
    output: options.Output,
    urdf: options.Urdf = None,
    effort_is_residual: options.EffortIsResidual = False,
    torque_constants: options.TorqueConstants = "1",
    unit: Annotated[str, Option(help="Keep effort in this logged unit, such as A.")] = "N m",
    arm_adds_gravity: Annotated[
        bool,
        Option(
            "--arm-adds-gravity", help="Effort is the command to an arm that adds gravity itself."
        ),
    ] = False,
    *,
    reading: options.LogOptions,
) -> None:
    """Fit each joint's friction and, with a URDF, the errors in the URDF's masses."""
    from localfit_ros.friction.format import FORMAT
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.arm import arm_verdict
    from localfit_ros.report.verdicts import friction_verdict

    check_replaceable(output, FORMAT)
    model = localfit_ros.fit_friction(
        logs,
        urdf=urdf,
        topic=reading.topic,
        layout=reading.reader(logs).layout,
        torque_constants=options.constants(torque_constants),
        unit=unit,
        effort_is_residual=effort_is_residual,
        arm_adds_gravity=arm_adds_gravity,
        progress=progress("Reading", "Fitting joints"),
    )
    model.save(output)
    show_verdict(friction_verdict(model))
    print()
    show_verdict(arm_verdict(model))
    say(f"Wrote {output}.")


@app.command()
@options.with_groups
def gate(
    logs: options.Logs,
    output: options.Output,
    columns: Annotated[
        str,
        Optionally(help="Fit on these CSV columns. x,y,z,qx,qy,qz,qw is a Cartesian pose."),
    ] = "",
    speeds: Annotated[bool, Option("--speeds", help="Compare joint speeds too.")] = False,
    urdf: options.Urdf = None,
    continuous: Annotated[
        str, Optionally(help="Continuous joints that the URDF does not name: A,B.")
    ] = "",
    *,
    reading: options.LogOptions,
) -> None:
    """Fit a gate that flags poses, or rows of a table, that are unlike these logs."""
    from localfit_ros.gate.format import FORMAT
    from localfit_ros.modelfile import check_replaceable
    from localfit_ros.report.verdicts import gate_verdict

    check_replaceable(output, FORMAT)
    model = localfit_ros.fit_gate(
        logs,
        urdf=urdf,
        topic=reading.topic,
        layout=reading.reader(logs).layout,
        speeds=speeds,
        continuous=continuous,
        columns=columns,
        progress=progress("Reading"),
    )
    model.save(output)
    show_verdict(gate_verdict(model))
    say(f"Wrote {output}.")


@app.command()
def grasps(store: options.Store) -> None:
    """Score a store's predictions of grasp success, by cross-validation over whole objects."""
    from localfit_ros.grasp.fitting.assessment import assess
    from localfit_ros.grasp.store import GraspStore
    from localfit_ros.report.verdicts import grasp_verdict

    with GraspStore(store) as opened:
        outcomes, _ = opened.read()
    show_verdict(grasp_verdict(assess(outcomes, progress("Scoring each fold"))))
