"""The grasp simulation: practise on a set of parts, and then test on them and on new objects."""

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
    """One attempt on an object of some kind. If no grasp was proposed, it counts as a slip."""

    kind: str
    predicted: float  # The predicted success probability.
    held: bool


class GraspResults(NamedTuple):
    """Every attempt of the simulation, and what the store holds at its end."""

    practice: list[list[Attempt]]  # By round.
    test: dict[tuple[str, str], list[Attempt]]  # By the set of objects, and the planner.
    stored: Outcomes


def run_experiment(*, seed: int, short: bool, window: bool) -> GraspResults:
    """Test the planners without memory, let grasp memory practise, and then test it.

    Args:
        seed: Chooses the objects, their poses and the camera's noise.
        short: Halve both the practice and the test.
        window: Show the first attempts of the last test in Gazebo's window.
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
    """Lift each object by the centre of its bounding box."""
    held = lift([Trial(one, *box_centre(Scene(SCHEMA, cloud, SUPPORT))) for one, cloud in views])
    return [Attempt(one.kind, math.nan, held[n]) for n, (one, _) in enumerate(views)]


def _pick(
    picker: Picker, views: _Views, *, record: bool = False, window: bool = False
) -> list[Attempt]:
    """Lift each object by the first grasp that grasp memory proposes for it."""
    best = {n: grasps[0] for n, (_, cloud) in enumerate(views) if (grasps := picker.propose(cloud))}
    trials = [Trial(views[n][0], tip_frame(one), one.pre_opening) for n, one in best.items()]
    attempts = [Attempt(one.kind, 0.0, held=False) for one, _ in views]
    for (number, grasp), held in zip(best.items(), lift(trials, window=window), strict=True):
        attempts[number] = Attempt(kind := attempts[number].kind, grasp.hold_probability, held)
        if record:
            picker.record(grasp, held, f"{kind} {number + 1}")
    return attempts


def report_experiment(*, seed: int, short: bool, window: bool) -> list[Section]:
    """Run the simulation, and return sections on the success rates and on the stored clouds."""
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
def _chart(figure: Figure, results: GraspResults) -> str:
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
