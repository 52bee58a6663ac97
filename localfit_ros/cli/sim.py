"""`localfit sim`: the shipped nodes in closed loop with Gazebo."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from localfit_ros.cli import options
from localfit_ros.cli.output import say, show_verdict
from localfit_ros.cli.robot import need_ros
from localfit_ros.errors import LocalfitError

if TYPE_CHECKING:
    from localfit_ros.report.page import Section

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
    _prepare(output)
    from localfit_ros.sim.friction import experiment, report

    results = experiment.run_trials(seed=seed, short=short, window=window, tell=say)
    _finish(output, "Friction correction in Gazebo", report.sections(results))


@app.command()
def grasp(
    output: options.Output = Path("localfit-sim-grasp.html"),
    seed: Seed = 0,
    short: Short = False,
    window: Window = False,
) -> None:
    """Let a gripper learn, from an empty store, how to pick objects up."""
    _prepare(output)
    from localfit_ros.sim.grasp import experiment, report

    sizes = experiment.SHORT if short else experiment.FULL
    results = experiment.run_experiment(*sizes, seed=seed, window=window, tell=say)
    _finish(output, f"Grasping in Gazebo, seed {seed}", report.sections(results))


def _prepare(output: Path) -> None:
    from localfit_ros.report.page import check_page_replaceable

    need_ros()
    if find_spec("gz") is None or find_spec("gz.sim8") is None:
        raise LocalfitError(
            "This command needs Gazebo Harmonic's Python bindings: install python3-gz-sim8, "
            "or run `make sim`."
        )
    check_page_replaceable(output)


def _finish(output: Path, title: str, sections: "list[Section]") -> None:
    from localfit_ros.report.page import write

    write(output, title, sections)
    for section in sections:
        print()
        show_verdict(section.verdict)
    say(f"Wrote {output}.")
