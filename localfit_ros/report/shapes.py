"""The report's sections that draw point clouds and their grasps, as seen from above."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.arrays import Floats
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.shapes.propose import Proposals
from localfit_ros.grasp.shapes.view import unpack_view
from localfit_ros.report.charts import BLUE, RED, SKY, chart, legend, panels
from localfit_ros.report.page import Section
from localfit_ros.report.picks import worst_parts
from localfit_ros.report.verdicts import Verdict

_MOST_PANELS, _MOST_ATTEMPTS, _MOST_DRAWN = 12, 20, 4
_COLOURS = {"held": BLUE, "slipped": RED, "first choice": BLUE, "next choices": SKY}


class Panel(NamedTuple):
    """The data for one top-down plot of an object's point cloud and some grasps on it.

    Attributes:
        title: The plot's title.
        points: The cloud, in metres, with shape (n, 3).
        grasps: Maps each legend label, such as "held", to the poses of g grasps and their finger
            openings in metres, with shapes (g, 4, 3) and (g,). A pose's rows are the closing,
            sideways and approach directions, and the point between the fingertips.
    """

    title: str
    points: Floats
    grasps: Mapping[str, tuple[Floats, Floats]]


def views_section(index: GraspIndex) -> Section:
    """Build the report section that draws the objects with the lowest grasp success rates.

    Each plot shows an object's newest stored point cloud, and the grasps attempted on that cloud.
    """
    schema = index.schema
    outcomes = index.outcomes
    parts = worst_parts(index, len(index))
    drawn = []
    for own in map(outcomes.rows, list(parts.values())[:_MOST_PANELS]):
        tried = own.rows(
            np.flatnonzero([view == own.views[-1] for view in own.views])[-_MOST_ATTEMPTS:]
        )
        frames, gaps = schema.tip_frames(tried.values), tried.values[:, schema.opening_column]
        kinds = {"held": tried.held, "slipped": ~tried.held}
        title = f"{own.labels[-1] or 'unnamed'}: {own.held.sum()} of {len(own)} held"
        grasps = {kind: (frames[rows], gaps[rows]) for kind, rows in kinds.items()}
        drawn.append(Panel(title, unpack_view(own.views[-1]), grasps))
    headline = f"The store has {len(set(outcomes.views))} views, of {len(parts)} objects."
    remark = "Objects with no label are told apart by their sizes."
    caption = "The newest view of each object, the worst first, with the attempts on that view."
    charts = [clouds_chart(drawn, caption)] if drawn else []
    return Section("Views", Verdict(headline, [], [remark]), charts)


def proposals_section(name: str, found: Proposals) -> Section:
    """Return a section that lists and draws the grasps that were proposed for one cloud."""
    table = [["rank", "hold probability", "opening (mm)", "holds", "source"]]
    for rank, one in enumerate(found, 1):
        figures = f"{one.hold_probability:.2f}", f"{1000 * one.opening:.0f}"
        table.append([str(rank), *figures, "yes" if one.holds else "no", one.source])
    known = f"A stored view fits {name}." if found.known else f"No stored view fits {name}."
    verdict = Verdict(f"{known} {found.remark()}".strip(), table if found else [])
    drawn = clouds_chart([proposals_panel(name, found)], "The best proposals.")
    return Section(name, verdict, [drawn])


def proposals_panel(title: str, found: Proposals) -> Panel:
    """Collect the data to plot one point cloud with the best few grasps proposed for it."""
    schema, best = found.scene.schema, found[:_MOST_DRAWN]
    values = np.reshape([one.values for one in best], (len(best), len(schema.columns)))
    frames, gaps = schema.tip_frames(values), values[:, schema.opening_column]
    grasps = {"next choices": (frames[1:], gaps[1:]), "first choice": (frames[:1], gaps[:1])}
    return Panel(title, found.scene.cloud.points, grasps)


@chart
def clouds_chart(figure: Figure, drawn: Sequence[Panel], caption: str) -> str:
    """Draw point clouds and their grasps as seen from above, one subplot for each item of `drawn`.

    The returned caption is `caption`, followed by a note on how to read the plots.
    """
    for axes, (title, points, grasps) in zip(panels(figure, len(drawn)), drawn, strict=True):
        x, y, z = 1000 * points[np.argsort(points[:, 2])].T
        axes.scatter(x, y, 6, z, cmap="Greys_r", vmin=0, vmax=1.6 * z.max(), lw=0, rasterized=True)
        for kind, (frames, gaps) in grasps.items():
            for frame, gap in zip(frames, np.nan_to_num(gaps), strict=True):
                left, right = frame[3] + np.outer((-gap / 2, gap / 2), frame[0])
                pad = 0.008 * frame[1]
                lines = np.array([left - pad, left + pad, left, right, right - pad, right + pad])
                axes.plot(*1000 * lines[:, :2].T, color=_COLOURS[kind], label=kind, lw=2)
        axes.set(title=title, xlabel="mm")
        axes.set_aspect("equal", "datalim")
    legend(figure)
    return f"{caption} Seen from above; lighter points are higher. Each bar joins two fingertips."
