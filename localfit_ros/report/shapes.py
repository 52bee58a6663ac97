"""Clouds with their grasps, seen from above."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.index import objects_of
from localfit_ros.grasp.shapes.propose import Proposals
from localfit_ros.grasp.shapes.view import unpack_view
from localfit_ros.report.charts import BLUE, RED, SKY, chart, legend, panels
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict

_MOST_PANELS, _MOST_TRIES, _MOST_DRAWN = 12, 20, 4
_COLOURS = {"held": BLUE, "slipped": RED, "first choice": BLUE, "next choices": SKY}


class Panel(NamedTuple):
    """Points above a support, and for each kind of grasp its (n, 4, 3) frames and (n,) gaps."""

    title: str
    points: Floats
    grasps: Mapping[str, tuple[Floats, Floats]]


def views_section(outcomes: Outcomes) -> Section:
    """The newest view of each of the objects that slip most, with the tries on it."""
    schema, objects, drawn = outcomes.schema, objects_of(outcomes), []
    numbers, places = np.unique(objects, return_inverse=True)
    rates = (np.bincount(places, outcomes.held) + 1) / (np.bincount(places) + 2)
    for number in numbers[np.argsort(rates, kind="stable")[:_MOST_PANELS]]:
        own = outcomes.rows(objects == number)
        tried = own.rows(
            np.flatnonzero([view == own.views[-1] for view in own.views])[-_MOST_TRIES:]
        )
        frames, gaps = schema.tip_frames(tried.values), tried.values[:, schema.opening_column]
        kinds = {"held": tried.held, "slipped": ~tried.held}
        title = f"{own.labels[-1] or 'unnamed'}: {own.held.sum()} of {len(own)} held"
        grasps = {kind: (frames[rows], gaps[rows]) for kind, rows in kinds.items()}
        drawn.append(Panel(title, unpack_view(own.views[-1]), grasps))
    headline = f"The store has {len(set(outcomes.views))} views, of {len(numbers)} objects."
    remark = "Objects with no label are counted by their rough size."
    caption = "The newest view of each object, the worst first, with the tries on that view."
    return Section(
        "Views", Verdict(headline, [], [remark]), [clouds_chart(drawn, caption)] if drawn else []
    )


def proposals_section(name: str, found: Proposals) -> Section:
    """What the store proposes for one cloud."""
    table = [["rank", "hold probability", "opening (mm)", "holds", "source"]]
    for rank, one in enumerate(found.grasps, 1):
        figures = f"{one.hold_probability:.2f}", f"{1000 * one.opening:.0f}"
        table.append([str(rank), *figures, "yes" if one.holds else "no", one.source])
    known = f"A stored view fits {name}." if found.known else f"No stored view fits {name}."
    verdict = Verdict(f"{known} {found.remark()}".strip(), table if found.grasps else [])
    return Section(
        name, verdict, [clouds_chart([proposals_panel(name, found)], "The best proposals.")]
    )


def proposals_panel(title: str, found: Proposals) -> Panel:
    """A cloud and its first few proposals."""
    schema, best = found.scene.schema, found.grasps[:_MOST_DRAWN]
    values = np.reshape([one.values for one in best], (len(best), len(schema.columns)))
    frames, gaps = schema.tip_frames(values), values[:, schema.opening_column]
    grasps = {"next choices": (frames[1:], gaps[1:]), "first choice": (frames[:1], gaps[:1])}
    return Panel(title, found.scene.cloud.points, grasps)


@chart
def clouds_chart(figure: Figure, drawn: Sequence[Panel], caption: str) -> str:
    """Each panel from above."""
    for axes, (title, points, grasps) in zip(panels(figure, len(drawn)), drawn, strict=True):
        x, y, z = 1000 * points[np.argsort(points[:, 2])].T
        axes.scatter(x, y, 6, z, cmap="Greys_r", vmin=0, vmax=1.6 * z.max(), lw=0, rasterized=True)
        for kind, (frames, gaps) in grasps.items():
            for (closing, sideways, _, middle), gap in zip(
                frames, np.nan_to_num(gaps), strict=True
            ):
                left, right, pad = (
                    middle - gap / 2 * closing,
                    middle + gap / 2 * closing,
                    0.008 * sideways,
                )
                strokes = np.array([left - pad, left + pad, left, right, right - pad, right + pad])
                axes.plot(*1000 * strokes[:, :2].T, color=_COLOURS[kind], label=kind, lw=2)
        axes.set(title=title, xlabel="mm")
        axes.set_aspect("equal", "datalim")
    legend(figure)
    return f"{caption} Seen from above; lighter points are higher. Each bar joins two fingertips."
