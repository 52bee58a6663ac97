"""`localfit sim`, which runs the nodes in closed loop with Gazebo."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from localfit_ros.cli import options
from localfit_ros.cli.output import say, show_verdict, show_verdicts
from localfit_ros.cli.robot import need_ros
from localfit_ros.errors import LocalfitError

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
    from localfit_ros.report.page import write
    from localfit_ros.sim.friction.experiment import run_trials

    say("Recording, fitting and running the trials, which takes a few minutes ...")
    sections = []
    for title, finding in run_trials(seed=seed, short=short, window=window):
        sections.append(finding.section(title))
        print(f"\n{title}")
        show_verdict(sections[-1].verdict)
    write(output, "Friction correction in Gazebo", sections)
    say(f"Wrote {output}.")


@app.command()
def grasp(
    output: options.Output = Path("localfit-sim-grasp.html"),
    seed: Seed = 0,
    short: Short = False,
    window: Window = False,
) -> None:
    """Let a gripper learn, from an empty store, how to pick objects up."""
    _prepare(output)
    from localfit_ros.report.page import write
    from localfit_ros.sim.grasp import experiment, report

    results = experiment.run_experiment(seed=seed, short=short, window=window, tell=say)
    write(output, f"Grasping in Gazebo, seed {seed}", sections := report.sections(results))
    show_verdicts(section.verdict for section in sections)
    say(f"Wrote {output}.")


def _prepare(output: Path) -> None:
    """Raise, before any long work, if ROS or Gazebo is missing or the report cannot be written."""
    from localfit_ros.report.page import check_page_replaceable

    need_ros()
    if find_spec("gz") is None or find_spec("gz.sim8") is None:
        raise LocalfitError(
            "This command needs Gazebo Harmonic's Python bindings: install python3-gz-sim8, "
            "or run `make sim`."
        )
    check_page_replaceable(output)
