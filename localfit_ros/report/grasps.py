"""The report's sections on how well a grasp store predicts which grasps will hold."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.arrays import Flags, Floats, Progress
from localfit_ros.errors import InputError
from localfit_ros.grasp.fitting.assessment import Assessment, assess, scores
from localfit_ros.grasp.query.feature_index import FeatureIndex, HoldPrediction
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.report.charts import BLUE, GREY, PALE, chart, legend, panels
from localfit_ros.report.hold_map import choose_axes, hold_map
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import BASELINES, Verdict, grasp_table_verdict, grasp_verdict

_TITLE = "Hold probabilities"
_BINS = 10


def store_section(index: GraspIndex, progress: Progress = iter, *, brief: bool = False) -> Section:
    """Return the section with the hold map and the scores. A `brief` one has no other chart."""
    charts = []
    if isinstance(index, FeatureIndex) and (columns := choose_axes(index)):
        charts.append(hold_map(index, columns))
    try:
        assessment = assess(index.outcomes, progress)
    except InputError as too_few:
        return Section(_TITLE, Verdict(str(too_few)), charts)
    if not brief:
        charts.append(held_out_chart(assessment))
    return Section(_TITLE, grasp_verdict(assessment), charts)


def table_section(name: str, predictions: Sequence[HoldPrediction]) -> Section:
    """Return a section that summarises a store's predictions for the grasps in one table."""
    return Section(name, grasp_table_verdict(name, predictions), [table_chart(name, predictions)])


def reliability(probabilities: Floats, held: Flags) -> tuple[Floats, Floats]:
    """Return the mean probability and the share that held, in ten bins of about equal size."""
    edges = np.quantile(probabilities, np.linspace(0, 1, _BINS + 1)[1:-1])
    _, bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)
    counts = np.bincount(bins)
    return np.bincount(bins, probabilities) / counts, np.bincount(bins, held) / counts


@chart
def held_out_chart(figure: Figure, assessment: Assessment) -> str:
    """Draw the reliability diagram, and the Brier score beside those of the baselines."""
    calibration, baselines = panels(figure, 2)
    held = assessment.outcomes.held
    calibration.plot([0, 1], [0, 1], ":", color=GREY)
    calibration.plot(*reliability(assessment.probabilities, held), "o", color=BLUE, markersize=5)
    calibration.set(
        title="Reliability", xlabel="predicted hold probability", ylabel="share that held"
    )

    guesses = {"grasp memory": assessment.probabilities}
    guesses |= {BASELINES[name]: guess for name, guess in assessment.baselines.items()}
    briers = [scores(held, guess)["brier"] or 0.0 for guess in guesses.values()]
    bars = baselines.barh(list(guesses), briers, color=[BLUE] + [PALE] * (len(guesses) - 1))
    baselines.bar_label(bars, fmt="%.3f", padding=3)
    baselines.set(title="Baselines", xlabel="Brier score (lower is better)", xmargin=0.15)
    baselines.invert_yaxis()
    return (
        "Predictions for held-out grasps. On the left, each dot is about a tenth of them. Accurate "
        "probabilities lie on the diagonal, and dots that are bunched at one probability mean that "
        "the store cannot tell one grasp from another."
    )


@chart
def table_chart(figure: Figure, name: str, predictions: Sequence[HoldPrediction]) -> str:
    """Draw a histogram of the hold probabilities of a table's rows."""
    axes = figure.add_subplot()
    usable = [one for one in predictions if np.isfinite(one.probability)]
    kinds = [[one.probability for one in usable if one.familiar == way] for way in (True, False)]
    labels = ["familiar", "unfamiliar"]
    axes.hist(kinds, 25, range=(0, 1), stacked=True, color=[BLUE, PALE], label=labels)
    axes.set(xlabel="hold probability", ylabel="grasps")
    legend(figure)
    return f"The hold probabilities for {name}. An unfamiliar grasp is never said to hold."
