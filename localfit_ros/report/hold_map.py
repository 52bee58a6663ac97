"""The vote over the two features that say most about holding."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localfit_ros.arrays import Flags, Floats, Ints, stride
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.parts import part_numbers
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.splits import standard_error
from localfit_ros.report.charts import BLUE, chart, legend

_CELLS = 28  # Along each axis.
_DONORS = 3  # Stored grasps that lend a cell the features that are not on an axis.
_MOST_DRAWN, _MOST_COMPARED = 800, 20_000
_SURE = 2.0  # Standard errors. Noise is expected to lose, since each cell is estimated.
_CUTS = (0.2, 0.4, 0.6, 0.8)


def choose_axes(index: GraspIndex) -> list[int]:
    """Up to two columns: the one that best separates holds from slips, and the one that adds most.

    A column is left out if it does no better than luck, or only tells which object it is.
    """
    rows = stride(len(index), _MOST_COMPARED)
    schema, values = index.schema, index.outcomes.values[rows]
    parts = np.unique(part_numbers(index, rows), return_inverse=True)[1]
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


def votes_over(index: GraspIndex, columns: list[int]) -> tuple[list[Floats], Floats]:
    """Each axis's values, and the hold probability on their grid: NaN where it is unfamiliar."""
    values = index.outcomes.values
    lowest, span = values[:, columns].min(axis=0), np.ptp(values[:, columns], axis=0)
    steps = np.linspace(-0.03, 1.03, _CELLS)
    grid = np.stack(np.meshgrid(*[steps] * len(columns)), axis=-1)
    cells = grid.reshape(-1, len(columns))
    # Fixing the other features at their means would ask about grasps unlike any real one.
    stored = NeighbourIndex((values[:, columns] - lowest) / span)
    asked = values[stored.search(cells, min(_DONORS, len(values)))[1]]
    asked[:, :, columns] = (lowest + cells * span)[:, None]
    votes = index.predict(asked.reshape(-1, values.shape[1]))
    answers = np.array([(vote.probability, vote.familiar) for vote in votes])
    probability, familiar = answers.reshape(len(cells), -1, 2).mean(axis=1).T
    ticks = [low + steps * width for low, width in zip(lowest, span, strict=True)]
    return ticks, np.where(familiar >= 0.5, probability, np.nan).reshape(grid.shape[:-1])


@chart
def hold_map(figure: Figure, index: GraspIndex, columns: list[int]) -> str:
    """The vote over one or two `columns`, under the stored outcomes."""
    figure.set_figheight(5.2)
    axes, drawn = figure.add_subplot(), index.outcomes.sample(_MOST_DRAWN)
    ticks, probability = votes_over(index, columns)
    schema = drawn.schema
    labels = [
        f"{schema.columns[column]} ({'m' if column >= schema.opening_column else 'as stored'})"
        for column in columns
    ]
    if len(columns) == 1:
        axes.plot(ticks[0], probability, color=BLUE, label="vote")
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
        "stored grasps nearest to it, so this is the vote on known objects, not on new ones. Where "
        "no probability is drawn, a grasp is unfamiliar."
    )


def _draw_outcomes(axes: Axes, x: Floats, y: Floats, held: Flags) -> None:
    axes.plot(x[held], y[held], "o", ms=3.5, mew=0.6, mfc="white", color="black", label="held")
    axes.plot(x[~held], y[~held], "x", ms=3.5, mew=0.9, color="black", label="slipped")


def _errors(values: Floats, held: Floats) -> Floats:
    """The squared error of guessing each outcome from the others in its cell of a coarse grid."""
    cell = np.zeros(len(held), dtype=int)
    for column in values.T:
        cuts = np.quantile(np.unique(column), _CUTS)  # A grasp that is repeated counts once.
        cell = cell * (len(cuts) + 1) + np.searchsorted(cuts, column)
    return _unexplained(cell, held) ** 2


def _unexplained(groups: Ints, held: Floats) -> Floats:
    """Each outcome less the mean of the others in its group, and of one that is average."""
    others = np.bincount(groups, held)[groups] - held + held.sum() / max(len(held), 1)
    return np.asarray(held - others / np.bincount(groups)[groups])
