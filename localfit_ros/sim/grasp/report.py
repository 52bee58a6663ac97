"""The report on the grasp simulation."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from localfit_ros.grasp.memory import build_index
from localfit_ros.report.charts import BLUE, ORANGE, chart, legend
from localfit_ros.report.page import Section
from localfit_ros.report.shapes import views_section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.grasp import experiment
from localfit_ros.sim.grasp.experiment import BOX_CENTRE, EMPTY, KNOWN, MEMORY, NEW, Attempt


def report_experiment(*, seed: int, short: bool, window: bool) -> list[Section]:
    """Run the simulation, and return sections on the success rates and on the stored clouds."""
    results = experiment.run_experiment(seed=seed, short=short, window=window)
    test = results.test
    table = [["objects", "planner", "held", "95% interval", "predicted", "mallets held"]]
    table += [
        [*key, *_row(test[key])] for key in product((KNOWN, NEW), (BOX_CENTRE, EMPTY, MEMORY))
    ]
    headline = (
        f"After {sum(map(len, results.practice))} attempts, {_share(test[KNOWN, MEMORY]):.0%} of "
        f"first attempts held on the known parts, and {_share(test[NEW, MEMORY]):.0%} on new "
        f"objects. At the box centre, {_share(test[KNOWN, BOX_CENTRE]):.0%} and "
        f"{_share(test[NEW, BOX_CENTRE]):.0%} did."
    )
    remarks = [
        "The planner sees one noisy depth view. It cannot see that a mallet's head is steel.",
        f"Each planner met the same {2 * len(test[KNOWN, MEMORY])} scenes, and recorded none.",
    ]
    learning = Section("Learning to hold", Verdict(headline, table, remarks), [_chart(results)])
    return [learning, views_section(build_index(results.stored))]


def _row(attempts: list[Attempt]) -> list[str]:
    """Return the table's cells for one planner on one set of objects."""
    _, predicted, held = zip(*attempts, strict=True)
    low, high = binomtest(sum(held), len(held)).proportion_ci(method="wilson")
    mean = "" if np.isnan(predicted).any() else f"{np.mean(predicted):.0%}"
    mallets = _share(attempts, "mallet")
    return [f"{_share(attempts):.0%}", f"{low:.0%} to {high:.0%}", mean, f"{mallets:.0%}"]


def _share(attempts: list[Attempt], kind: str = "") -> float:
    """Return the share of the attempts that held, on objects of one kind or of all."""
    return float(np.mean([one.held for one in attempts if kind in ("", one.kind)]))


@chart
def _chart(figure: Figure, results: experiment.GraspResults) -> str:
    """Plot the success rate in each round of practice."""
    axes, rounds = figure.add_subplot(), range(1, len(results.practice) + 1)
    for kind, label, colour in ("", "all parts", BLUE), ("mallet", "mallets", ORANGE):
        learned = [_share(attempts, kind) for attempts in results.practice]
        baseline = _share(results.test[KNOWN, BOX_CENTRE], kind)
        axes.plot(rounds, learned, "o-", color=colour, label=label)
        axes.axhline(baseline, color=colour, ls="--", lw=1, label=f"{label}, at the box centre")
    axes.set(xlabel="attempts on each part", ylabel="held", xticks=rounds, ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure)
    return "Success while learning from an empty store. Each attempt finds its part in a new pose."
