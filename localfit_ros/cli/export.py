"""The `localfit export` command, which writes a friction model out for another controller."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from localfit_ros.cli.options import Optionally
from localfit_ros.cli.output import say
from localfit_ros.named import name_list


def export(
    model: Annotated[Path, Argument(help="A model from `localfit fit friction`.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write in.")],
    controller: Annotated[
        str, Option(help="The trajectory controller that gets the correction.")
    ] = "joint_trajectory_controller",
    joints: Annotated[
        str,
        Optionally(help="The controller's joints, if not the model's: A,B."),
    ] = "",
    add_rigid_body: Annotated[
        bool,
        Option(
            "--add-rigid-body",
            help="Also add gravity and inertia. Never use it if the arm compensates gravity.",
        ),
    ] = False,
) -> None:
    """Write the corrected URDF, each joint's friction as YAML, and chain.yaml."""
    from localfit_ros.friction import export as exporting
    from localfit_ros.friction.chain import CHAIN, chain_for
    from localfit_ros.friction.format import load_model
    from localfit_ros.robot.arm_joints import is_finger
    from localfit_ros.urdf import moving_joints

    loaded = load_model(model)
    known = moving_joints(loaded.source.urdf)
    arm = [name for name in loaded.joints if not (known and is_finger(known, name))]
    # If nothing adds the URDF's gravity torque, the model's correction to it must be left out too.
    lacks_gravity = known and not (add_rigid_body or loaded.source.gravity_built_in)
    served = output / exporting.MODEL if lacks_gravity else model
    chained = name_list(joints) or arm or loaded.joints
    chain = chain_for(loaded, served, controller, chained, rigid_body=add_rigid_body)
    say(f"Wrote {', '.join(map(str, exporting.export(loaded, output, chain)))}.")
    if lacks_gravity:
        say(f"{CHAIN} leaves gravity out. If nothing else adds it, give --add-rigid-body.")
    if loaded.source.urdf is None:
        say("The model was fitted with no URDF, so there is none to correct.")
    elif not loaded.bodies.applied.any():
        say(f"The model changes no mass, so {exporting.URDF} has those that it was fitted with.")
    else:
        say(
            f"If your controller uses {exporting.URDF}, give the node {exporting.MODEL}, because "
            f"{model.name} would then correct the masses a second time.",
            "A URDF cannot fade beyond the fitted poses, so check it where the arm works.",
        )
