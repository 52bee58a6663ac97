"""The report on a grasp store: the vote, its tuning, and how it does on new objects."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.arrays import Flags, Floats, Progress
from localfit_ros.errors import InputError
from localfit_ros.grasp.fitting.assessment import Assessment, assess, scores
from localfit_ros.grasp.query.index import GraspIndex, HoldPrediction
from localfit_ros.report.charts import BLUE, GREY, PALE, chart, legend, panels
from localfit_ros.report.hold_map import choose_axes, hold_map
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import BASELINES, Verdict, grasp_table_verdict, grasp_verdict

_TITLE = "The vote"
_BINS = 10


def store_section(index: GraspIndex, progress: Progress = iter, *, brief: bool = False) -> Section:
    """What `fit` finds. A `brief` section has the hold map alone."""
    outcomes = index.outcomes
    columns = None if index.schema.hand else choose_axes(index)
    charts = [hold_map(index, columns)] if columns else []
    try:
        assessment = assess(outcomes, progress)
    except InputError as too_few:
        return Section(_TITLE, Verdict(str(too_few)), charts)
    if not brief:
        charts.append(held_out_chart(assessment))
    return Section(_TITLE, grasp_verdict(assessment), charts)


def table_section(name: str, votes: Sequence[HoldPrediction]) -> Section:
    """What the store makes of one table of grasps."""
    return Section(name, grasp_table_verdict(name, votes), [vote_chart(name, votes)])


def reliability(probabilities: Floats, held: Flags) -> tuple[Floats, Floats]:
    """The mean probability and the share that held, in bins of about as many grasps each."""
    edges = np.quantile(probabilities, np.linspace(0, 1, _BINS + 1)[1:-1])
    _, bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)
    counts = np.bincount(bins)
    return np.bincount(bins, probabilities) / counts, np.bincount(bins, held) / counts


@chart
def held_out_chart(figure: Figure, assessment: Assessment) -> str:
    """Reliability, and the vote's error beside the baselines'."""
    promises, rivals = panels(figure, 2)
    held = assessment.outcomes.held
    promises.plot([0, 1], [0, 1], ":", color=GREY)
    promises.plot(*reliability(assessment.probabilities, held), "o", color=BLUE, markersize=5)
    promises.set(title="Reliability", xlabel="hold probability given", ylabel="share that held")

    guesses = {"vote": assessment.probabilities}
    guesses |= {BASELINES[name]: guess for name, guess in assessment.baselines.items()}
    briers = [scores(held, guess)["brier"] or 0.0 for guess in guesses.values()]
    bars = rivals.barh(list(guesses), briers, color=[BLUE] + [PALE] * (len(guesses) - 1))
    rivals.bar_label(bars, fmt="%.3f", padding=3)
    rivals.set(title="Baselines", xlabel="Brier score (lower is better)", xmargin=0.15)
    rivals.invert_yaxis()
    return (
        "The vote on held-out grasps. On the left, each dot is about a tenth of them: "
        "probabilities that can be taken at their word lie on the diagonal, and dots bunched at "
        "one probability mean that the vote tells no grasp from another."
    )


@chart
def vote_chart(figure: Figure, name: str, votes: Sequence[HoldPrediction]) -> str:
    """The probabilities given to a table's rows."""
    axes = figure.add_subplot()
    usable = [vote for vote in votes if np.isfinite(vote.probability)]
    kinds = [[vote.probability for vote in usable if vote.familiar == way] for way in (True, False)]
    labels = ["familiar", "unfamiliar"]
    axes.hist(kinds, 25, range=(0, 1), stacked=True, color=[BLUE, PALE], label=labels)
    axes.set(xlabel="hold probability", ylabel="grasps")
    legend(figure)
    return f"The votes on {name}. An unfamiliar grasp is never said to hold."
