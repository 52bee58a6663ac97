"""The `localfit` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from localfit_ros.cli import evaluate, fit, grasps, predict, report, robot, sim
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
_OTHERS = robot.demo, predict.predict, evaluate.evaluate, report.report, robot.replay, robot.excite
for command in _OTHERS:
    app.command()(command)


def main() -> None:
    """Run a command. A user's mistake ends in one sentence and status 1."""
    try:
        app()
    except LocalfitError as error:
        say(f"Error: {error}")
        sys.exit(1)
