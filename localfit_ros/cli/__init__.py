"""The `localfit` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from localfit_ros.cli import control, evaluate, export, fit, grasps, predict, report, robot
from localfit_ros.cli.output import say
from localfit_ros.errors import LocalfitError

app = typer.Typer(
    name="localfit",
    help="Friction correction, a distance gate and grasp memory, learned from an arm's own data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(grasps.app, name="grasps")
app.add_typer(fit.app, name="fit")
_ON_MODELS = predict.predict, evaluate.evaluate, report.report, export.export
_ON_ARMS = control.calibrate, control.chain, robot.replay, robot.excite
for command in robot.demo, robot.sim, *_ON_MODELS, *_ON_ARMS:
    app.command()(command)


@app.command("compile")
def compile_loops() -> None:
    """Compile the nodes' inner loops now. colcon and make do this for you, but pip cannot."""
    from localfit_ros.nodes.precompile import precompile

    say("Compiling the nodes' inner loops. The first time takes up to a minute.")
    precompile()


def main() -> None:
    """Run the command line. A user's mistake prints one error message, and exits with status 1."""
    try:
        app()
    except LocalfitError as error:
        say(f"Error: {error}")
        sys.exit(1)
