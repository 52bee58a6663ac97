"""Maps the hold probability over the two features that best separate holds from slips."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.grasp.query.constants import MOST_ROWS
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import standard_error
from localfit_ros.report.charts import BLUE, chart, legend

_CELLS = 28  # Along each axis.
_DONORS = 3  # Stored grasps that lend a cell the features that are not on an axis.
_MOST_DRAWN = 800
_SURE = 2.0  # Standard errors by which an axis must improve the prediction.
_BINS = 5  # Along each axis of the coarse grid on which columns are compared.


def choose_axes(index: FeatureIndex) -> list[int]:
    """Return the column that best separates holds from slips, and the one that adds most to it.

    A column is left out if it does no better than luck, or only identifies the object.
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
    """Return each axis's values, and the hold probability on their grid, or NaN if unfamiliar."""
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
    """Draw the hold probability over one or two columns, with the stored attempts on top."""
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
    """Return the squared error of predicting each outcome from its cell of a coarse grid."""
    cell = np.zeros(len(held), dtype=int)
    for column in values.T:
        cuts = np.quantile(np.unique(column), np.arange(1, _BINS) / _BINS)  # Repeats count once.
        cell = cell * _BINS + np.searchsorted(cuts, column)
    return _unexplained(cell, held) ** 2


def _unexplained(groups: Ints, held: Floats) -> Floats:
    """Return each outcome less the mean of its group's others and of one average outcome."""
    others = np.bincount(groups, held)[groups] - held + held.sum() / max(len(held), 1)
    return np.asarray(held - others / np.bincount(groups)[groups])
