"""`localfit sim friction`."""

from collections.abc import Callable
from pathlib import Path

from localfit_ros.report import page
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.friction.experiment import experiment
from localfit_ros.sim.friction.report import sections


def run_friction_sim(
    output: Path, *, seed: int, short: bool, window: bool, tell: Callable[[str], None]
) -> list[Verdict]:
    """Run every trial, and leave only the report behind."""
    found = sections(experiment(seed=seed, short=short, window=window, tell=tell))
    page.write(output, "Friction correction in Gazebo", found)
    return [section.verdict for section in found]
