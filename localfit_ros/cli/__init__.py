"""The `localfit` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from localfit_ros.cli import control, evaluate, export, fit, grasps, predict, report, robot, sim
from localfit_ros.cli.compile import compile_loops
from localfit_ros.cli.output import say
from localfit_ros.errors import LocalfitError

app = typer.Typer(
    name="localfit",
    help="Let a robot arm learn from its own experience: grasps, friction and known ground.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(grasps.app, name="grasps")
app.add_typer(fit.app, name="fit")
app.add_typer(sim.app, name="sim")
_ON_MODELS = predict.predict, evaluate.evaluate, report.report, export.export
_ON_ARMS = control.calibrate, control.chain, robot.replay, robot.excite
for command in robot.demo, *_ON_MODELS, *_ON_ARMS:
    app.command()(command)
app.command("compile")(compile_loops)


def main() -> None:
    """Run a command. A user's mistake ends in one sentence and status 1."""
    try:
        app()
    except LocalfitError as error:
        say(f"Error: {error}")
        sys.exit(1)
