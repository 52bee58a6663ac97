"""`localfit sim grasp`."""

from collections.abc import Callable
from pathlib import Path

from localfit_ros.report.page import write
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.grasp.experiment import run_experiment
from localfit_ros.sim.grasp.report import sections

FULL, SHORT = (150, 100), (50, 30)  # Attempts to learn from, and new mallets to be judged on.


def run_grasp_sim(
    output: Path, *, seed: int, short: bool, window: bool, tell: Callable[[str], None]
) -> list[Verdict]:
    """Run the experiment, write its report to `output`, and return the verdicts."""
    results = run_experiment(*(SHORT if short else FULL), seed=seed, window=window, tell=tell)
    page = sections(results)
    write(output, f"Grasping in Gazebo, seed {seed}", page)
    return [section.verdict for section in page]
