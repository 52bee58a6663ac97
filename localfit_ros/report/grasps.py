"""The report's sections on how well a grasp store predicts which grasps will hold."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Flags, Floats, Ints, Progress, stride
from localfit_ros.errors import InputError
from localfit_ros.grasp.fitting.assessment import Assessment, assess, scores
from localfit_ros.grasp.query.constants import MOST_ROWS
from localfit_ros.grasp.query.feature_index import FeatureIndex, HoldPrediction
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import standard_error
from localfit_ros.report.charts import BLUE, GREY, PALE, chart, legend, panels
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import BASELINES, Verdict, grasp_table_verdict, grasp_verdict

_TITLE = "Hold probabilities"
_RELIABILITY_BINS = 10


_CELLS = 28  # Along each axis.
_DONORS = 3  # How many nearby attempts supply a grid cell's features that are not on an axis.
_MOST_DRAWN = 800
_SURE = 2.0  # Standard errors by which an axis must improve the prediction.
_BINS = 5  # Along each axis of the coarse grid on which columns are compared.


def store_section(index: GraspIndex, progress: Progress = iter, *, brief: bool = False) -> Section:
    """Build the report section on how well a grasp store predicts success, by cross-validation.

    A store of features also gets a map of success probability over its most telling features. With
    `brief`, the chart of calibration and baselines is left out. `progress` wraps the
    cross-validation loop, as a progress bar does.
    """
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
    """Compute the points of a reliability diagram (calibration curve) for grasp predictions.

    The predictions are sorted into up to ten bins of about equal size. `held` says which grasps
    succeeded.

    Returns:
        Each bin's mean predicted probability, and each bin's observed success rate.
    """
    edges = np.quantile(probabilities, np.linspace(0, 1, _RELIABILITY_BINS + 1)[1:-1])
    _, bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)
    counts = np.bincount(bins)
    return np.bincount(bins, probabilities) / counts, np.bincount(bins, held) / counts


@chart
def held_out_chart(figure: Figure, assessment: Assessment) -> str:
    """Draw the cross-validated quality of grasp success predictions, and return the caption.

    One panel is a reliability diagram. The other compares the Brier score with the baselines'.
    """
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
    """Draw a histogram of the predicted success probabilities of the grasps in the table `name`."""
    axes = figure.add_subplot()
    usable = [one for one in predictions if np.isfinite(one.probability)]
    kinds = [[one.probability for one in usable if one.familiar == way] for way in (True, False)]
    labels = ["familiar", "unfamiliar"]
    axes.hist(kinds, 25, range=(0, 1), stacked=True, color=[BLUE, PALE], label=labels)
    axes.set(xlabel="hold probability", ylabel="grasps")
    legend(figure)
    return f"The hold probabilities for {name}. An unfamiliar grasp is never said to hold."


def choose_axes(index: FeatureIndex) -> list[int]:
    """Choose up to two columns of the stored attempts as axes for a map of success probability.

    The first column best separates successes from failures, and the second adds most to the first.
    A column is left out if it does no better than chance, or only identifies the object. The result
    has indices into the schema's columns.
    """
    rows = stride(len(index), MOST_ROWS)
    schema, values = index.schema, index.outcomes.values[rows]
    parts = np.unique(index.history.parts(rows), return_inverse=True)[1]
    held = _unexplained(parts, index.outcomes.held[rows].astype(float))
    # One number of a quaternion means nothing by itself.
    columns = range(len(schema.columns) - 4 * schema.has_pose)
    offered = [column for column in columns if len(values) and np.ptp(values[:, column]) > 0]
    chosen: list[int] = []
    while offered and len(chosen) < 2:
        errors = {column: _errors(values[:, [*chosen, column]], held) for column in offered}
        best = min(offered, key=lambda column: errors[column].mean())
        gain = _errors(values[:, chosen], held) - errors[best]
        if gain.mean() <= _SURE * standard_error(gain):
            break
        chosen.append(best)
        offered.remove(best)
    return chosen


def probability_grid(index: FeatureIndex, columns: list[int]) -> tuple[list[Floats], Floats]:
    """Predict grasp success on a regular grid over one or two features, for plotting.

    Each grid point takes its other features from the nearest stored attempts.

    Args:
        index: The stored attempts.
        columns: The column indices of the features to vary.

    Returns:
        The grid's coordinates along each axis, and the success probability at each grid point. The
        probability is NaN where the grasp is too far from the stored attempts.
    """
    values = index.outcomes.values
    lowest, span = values[:, columns].min(axis=0), np.ptp(values[:, columns], axis=0)
    steps = np.linspace(-0.03, 1.03, _CELLS)
    grid = np.stack(np.meshgrid(*[steps] * len(columns)), axis=-1)
    cells = grid.reshape(-1, len(columns))
    # Fixing the other features at their means would ask about grasps unlike any real one.
    stored = NeighbourIndex((values[:, columns] - lowest) / span)
    asked = values[stored.search(cells, min(_DONORS, len(values)))[1]]
    asked[:, :, columns] = (lowest + cells * span)[:, None]
    found = index.predict(asked.reshape(-1, values.shape[1]))
    answers = np.array([(one.probability, one.familiar) for one in found])
    probability, familiar = answers.reshape(len(cells), -1, 2).mean(axis=1).T
    ticks = [low + steps * width for low, width in zip(lowest, span, strict=True)]
    return ticks, np.where(familiar >= 0.5, probability, np.nan).reshape(grid.shape[:-1])


@chart
def hold_map(figure: Figure, index: FeatureIndex, columns: list[int]) -> str:
    """Plot predicted grasp success probability over one or two features, and return the caption.

    `columns` has the features' indices. One feature gives a curve, and two give a heat map. A
    sample of the stored attempts is drawn on top.
    """
    figure.set_figheight(5.2)
    axes, drawn = figure.add_subplot(), index.outcomes.sample(_MOST_DRAWN)
    ticks, probability = probability_grid(index, columns)
    schema = drawn.schema
    labels = [
        f"{schema.columns[column]} ({'m' if column >= schema.opening_column else 'as stored'})"
        for column in columns
    ]
    if len(columns) == 1:
        axes.plot(ticks[0], probability, color=BLUE, label="predicted")
        labels.append("hold probability")
        _draw_outcomes(axes, drawn.values[:, columns[0]], drawn.held.astype(float), drawn.held)
    else:
        axes.set_facecolor("#d9d9d9")
        mesh = axes.pcolormesh(*ticks, probability, cmap="RdYlBu", vmin=-0.15, vmax=1.15)
        mesh.set_rasterized(True)
        shades = np.linspace(0, 1, 51)
        figure.colorbar(mesh, label="hold probability", boundaries=shades, ticks=shades[::10])
        _draw_outcomes(axes, drawn.values[:, columns[0]], drawn.values[:, columns[1]], drawn.held)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    legend(figure)
    return (
        f"Hold map, with {len(drawn)} of the {len(index)} stored grasps. The axes are the "
        "features that best separate holds from slips. Each spot takes its other features from the "
        "stored grasps nearest to it, so the map is for known objects, not new ones. Where "
        "no probability is drawn, a grasp is unfamiliar."
    )


def _draw_outcomes(axes: Axes, x: Floats, y: Floats, held: Flags) -> None:
    axes.plot(x[held], y[held], "o", ms=3.5, mew=0.6, mfc="white", color="black", label="held")
    axes.plot(x[~held], y[~held], "x", ms=3.5, mew=0.9, color="black", label="slipped")


def _errors(values: Floats, held: Floats) -> Floats:
    """Return each attempt's leave-one-out squared error when predicting success from some features.

    The features in `values`, with shape (n, features), are binned into a coarse grid. Each outcome
    in `held` is then predicted by the mean of the other outcomes in the same grid cell.
    """
    cell = np.zeros(len(held), dtype=int)
    for column in values.T:
        cuts = np.quantile(np.unique(column), np.arange(1, _BINS) / _BINS)  # Repeats count once.
        cell = cell * _BINS + np.searchsorted(cuts, column)
    return _unexplained(cell, held) ** 2


def _unexplained(groups: Ints, held: Floats) -> Floats:
    """Return each attempt's outcome minus the mean outcome of the other attempts in its group.

    `groups` has each attempt's group number, and `held` its outcome. Each mean includes one extra
    attempt with the overall mean outcome, so that a group of one still has a mean.
    """
    others = np.bincount(groups, held)[groups] - held + held.sum() / max(len(held), 1)
    return np.asarray(held - others / np.bincount(groups)[groups])
