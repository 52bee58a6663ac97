"""`localfit sim`, which runs the nodes in closed loop with Gazebo."""

from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Optional

from typer import Argument, Option

from localfit_ros.cli.output import say, show_verdict
from localfit_ros.cli.robot import need_ros
from localfit_ros.errors import InputError, LocalfitError

Simulation = Enum("Simulation", {"friction": "friction", "grasp": "grasp"})


def sim(
    simulation: Annotated[
        Optional[Simulation], Argument(help="friction or grasp. By default both run.")
    ] = None,
    output: Annotated[
        Optional[Path], Option("--output", "-o", help="The report: localfit-sim-SIMULATION.html.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the motions, objects and noise.")] = 0,
    short: Annotated[
        bool, Option("--short", help="A quick version, with rougher figures.")
    ] = False,
    window: Annotated[bool, Option("--window", help="Watch in Gazebo's window.")] = False,
) -> None:
    """Run the nodes in closed loop with Gazebo, print the results and write a report.

    The friction simulation records an arm, fits its friction and tracks another motion. In the
    grasp simulation, a gripper learns from an empty store how to pick objects up.
    """
    need_ros()
    from localfit_ros.report import page

    if find_spec("gz") is None or find_spec("gz.sim8") is None:
        raise LocalfitError(
            "This command needs Gazebo Harmonic's Python bindings: install python3-gz-sim8, "
            "or run `make sim`."
        )
    if output and not simulation:
        raise InputError("--output names one report, so choose a simulation: friction or grasp.")
    from localfit_ros.sim.friction.experiment import report_trials
    from localfit_ros.sim.grasp.report import report_experiment

    runners = {"friction": report_trials, "grasp": report_experiment}
    for name in (one.name for one in Simulation if simulation in (one, None)):
        page.check_page_replaceable(report := output or Path(f"localfit-sim-{name}.html"))
        say(f"Running the {name} simulation, which takes a few minutes ...")
        sections = []
        for section in runners[name](seed=seed, short=short, window=window):
            print(f"\n{section.title}")
            show_verdict(section.verdict)
            sections.append(section)
        page.write(report, f"The {name} simulation in Gazebo, seed {seed}", sections)
        say(f"Wrote {report}.")
