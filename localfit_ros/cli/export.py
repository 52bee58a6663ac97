"""`localfit export`: a friction model, for a controller of the user's own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from localfit_ros.cli.output import say


def export(
    model: Annotated[Path, Argument(help="From `localfit fit friction`.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write in.")],
) -> None:
    """Write the corrected URDF, and each joint's friction as YAML."""
    from localfit_ros.friction import export as exporting
    from localfit_ros.friction.format import load_model

    loaded = load_model(model)
    say(f"Wrote {', '.join(map(str, exporting.export(loaded, output)))}.")
    if loaded.source.urdf is None:
        say("The model was fitted with no URDF, so there is none to correct.")
    elif not loaded.bodies.applied.any():
        say(f"The model changes no mass, so {exporting.URDF} has those that it was fitted with.")
    else:
        say(
            f"If your controller uses {exporting.URDF}, or the arm adds gravity itself, give the "
            f"node {exporting.MODEL}. {model.name} would correct gravity a second time.",
            "A URDF cannot fade beyond the fitted poses, so check it where the arm works.",
        )
