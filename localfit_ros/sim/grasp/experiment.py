"""A Gazebo experiment that measures how much grasp memory improves with practice.

Grasp memory practises on a fixed set of objects, and is then tested on those and on new objects.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from localfit_ros.arrays import Floats
from localfit_ros.grasp.memory import build_index
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import KINDS, SCHEMA, SUPPORT, Placed, random_object
from localfit_ros.harness.picking import Picker, box_centre, tip_frame
from localfit_ros.report.charts import BLUE, ORANGE, chart, legend
from localfit_ros.report.page import Section
from localfit_ros.report.shapes import views_section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.grasp.lift import Trial, lift

BOX_CENTRE, EMPTY, MEMORY = "box centre", "empty store", "with memory"  # The planners.
KNOWN, NEW = "known parts", "new objects"

_FULL, _SHORT = (10, 4), (5, 2)  # Rounds of practice, and of the test. A round has each part once.
_KINDS = (*KINDS, *KINDS, "mallet", "mallet")  # The kind of each part.
_TILTS = 0.2, 0.9  # The range of the camera's angle from the vertical, in radians.

_Views = list[tuple[Placed, Floats]]  # Objects, each with a point cloud of it.


class Attempt(NamedTuple):
    """The predicted and actual outcome of one simulated grasp.

    `kind` is the object's type, such as "mallet". An object for which no grasp was proposed counts
    as a failed attempt.
    """

    kind: str
    predicted: float  # The predicted success probability.
    held: bool


class GraspResults(NamedTuple):
    """The outcomes of all grasp attempts in the simulated experiment.

    Attributes:
        practice: The attempts of each practice round.
        test: The test attempts, keyed by the object set (known or new) and the planner's name.
        stored: The contents of grasp memory's database at the end.
    """

    practice: list[list[Attempt]]
    test: dict[tuple[str, str], list[Attempt]]
    stored: Outcomes


def run_experiment(*, seed: int, short: bool, window: bool) -> GraspResults:
    """Measure grasp success in Gazebo before and after grasp memory practises on some objects.

    Three planners are tested on the practised objects and on new ones: a grasp at the centre of the
    bounding box, grasp memory with no stored attempts, and grasp memory after practice.

    Args:
        seed: The random seed for the objects, their poses and the camera's noise.
        short: Halve the number of practice rounds and of test rounds.
        window: Show the first trained attempts on the practised objects in Gazebo's GUI.
    """
    random, (practice_rounds, test_rounds) = np.random.default_rng(seed), _SHORT if short else _FULL
    parts = [random_object(random, kind) for kind in _KINDS]

    def look_at(objects: list[Placed]) -> _Views:
        turned = [one._replace(yaw=random.uniform(0, math.tau)) for one in objects]
        return [(one, depth_view(one.parts(), random, random.uniform(*_TILTS))) for one in turned]

    new = [random_object(random, kind) for kind in _KINDS * test_rounds]
    tested = {KNOWN: look_at(parts * test_rounds), NEW: look_at(new)}
    test = {}
    with Graph() as graph:
        picker = Picker(graph, "grasp_memory")
        for name, views in tested.items():
            test[name, BOX_CENTRE], test[name, EMPTY] = _pick_centres(views), _pick(picker, views)
        practice = [_pick(picker, look_at(parts), record=True) for _ in range(practice_rounds)]
        for name, views in tested.items():
            test[name, MEMORY] = _pick(picker, views, window=window and name == KNOWN)
        return GraspResults(practice, test, picker.outcomes())


def _pick_centres(views: _Views) -> list[Attempt]:
    """Simulate the baseline grasp, at the centre of the bounding box, on each object.

    `views` pairs each object with its point cloud. The result has one outcome for each object.
    """
    held = lift([Trial(one, *box_centre(Scene(SCHEMA, cloud, SUPPORT))) for one, cloud in views])
    return [Attempt(one.kind, math.nan, held[n]) for n, (one, _) in enumerate(views)]


def _pick(
    picker: Picker, views: _Views, *, record: bool = False, window: bool = False
) -> list[Attempt]:
    """Simulate grasp memory's top-ranked grasp on each object, and return the outcomes.

    Args:
        picker: The client of the grasp_memory node.
        views: Pairs of an object and its point cloud.
        record: Report each outcome to the node, so that the node learns from it.
        window: Show the first attempts in Gazebo's GUI.
    """
    best = {n: grasps[0] for n, (_, cloud) in enumerate(views) if (grasps := picker.propose(cloud))}
    trials = [Trial(views[n][0], tip_frame(one), one.pre_opening) for n, one in best.items()]
    attempts = [Attempt(one.kind, 0.0, held=False) for one, _ in views]
    for (number, grasp), held in zip(best.items(), lift(trials, window=window), strict=True):
        attempts[number] = Attempt(kind := attempts[number].kind, grasp.hold_probability, held)
        if record:
            picker.record(grasp, held, f"{kind} {number + 1}")
    return attempts


def report_experiment(*, seed: int, short: bool, window: bool) -> list[Section]:
    """Run the Gazebo grasp experiment, and return two sections for an HTML report.

    The first section compares the planners' success rates. The second shows the point clouds that
    grasp memory stored. The arguments are passed to `run_experiment`.
    """
    results = run_experiment(seed=seed, short=short, window=window)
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
    """Format the statistics of some grasp attempts as four cells of a report's table.

    The cells are the success rate, its 95% confidence interval, the mean predicted success
    probability (empty if there are no predictions), and the success rate on mallets alone.
    """
    _, predicted, held = zip(*attempts, strict=True)
    low, high = binomtest(sum(held), len(held)).proportion_ci(method="wilson")
    mean = "" if np.isnan(predicted).any() else f"{np.mean(predicted):.0%}"
    mallets = _share(attempts, "mallet")
    return [f"{_share(attempts):.0%}", f"{low:.0%} to {high:.0%}", mean, f"{mallets:.0%}"]


def _share(attempts: list[Attempt], kind: str = "") -> float:
    """Return the fraction of grasp attempts that succeeded, on objects of `kind` if it is given."""
    return float(np.mean([one.held for one in attempts if kind in ("", one.kind)]))


@chart
def _chart(figure: Figure, results: GraspResults) -> str:
    """Plot the grasp success rate in each practice round on `figure`, and return the caption."""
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
