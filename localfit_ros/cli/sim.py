"""`localfit sim`: the shipped nodes in closed loop with Gazebo."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from localfit_ros.cli import options
from localfit_ros.cli.output import say, show_verdict
from localfit_ros.cli.robot import need_ros
from localfit_ros.errors import LocalfitError

if TYPE_CHECKING:
    from localfit_ros.report.verdicts import Verdict

app = Typer()

Seed = Annotated[int, Option(min=0, help="Another seed gives other motions, objects and noise.")]
Short = Annotated[bool, Option("--short", help="A quick version, with rougher figures.")]
Window = Annotated[bool, Option("--window", help="Watch in Gazebo's window.")]


@app.callback(invoke_without_command=True)
def both(context: Context, seed: Seed = 0, short: Short = False, window: Window = False) -> None:
    """Run the nodes in closed loop with Gazebo. With no command, run both simulations."""
    if context.invoked_subcommand is None:
        friction(seed=seed, short=short, window=window)
        grasp(seed=seed, short=short, window=window)


@app.command()
def friction(
    output: options.Output = Path("localfit-sim-friction.html"),
    seed: Seed = 0,
    short: Short = False,
    window: Window = False,
) -> None:
    """Excite an arm, record it, fit its friction, and track another motion."""
    _need_gazebo()
    from localfit_ros.sim.friction.run import run_friction_sim

    _simulate(run_friction_sim, output, seed=seed, short=short, window=window)


@app.command()
def grasp(
    output: options.Output = Path("localfit-sim-grasp.html"),
    seed: Seed = 0,
    short: Short = False,
    window: Window = False,
) -> None:
    """Let a gripper learn, from an empty store, how to pick objects up."""
    _need_gazebo()
    from localfit_ros.sim.grasp.run import run_grasp_sim

    _simulate(run_grasp_sim, output, seed=seed, short=short, window=window)


def _need_gazebo() -> None:
    need_ros()
    if find_spec("gz") is None or find_spec("gz.sim8") is None:
        raise LocalfitError(
            "This command needs Gazebo Harmonic's Python bindings: install python3-gz-sim8, "
            "or run `make sim`."
        )


def _simulate(run: "Callable[..., list[Verdict]]", output: Path, **choices: int) -> None:
    from localfit_ros.report.page import check_replaceable

    check_replaceable(output)
    for verdict in run(output, tell=say, **choices):
        print()
        show_verdict(verdict)
    say(f"Wrote {output}.")
