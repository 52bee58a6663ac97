"""What an operator asks of a grasp store: how the cell is doing, and which objects need a look."""

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.grasp.outcomes import Outcomes, is_date
from localfit_ros.grasp.query.drift import Drift, find_drift, time_text
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.parts import BestGrasp, worst_parts
from localfit_ros.learn.rotations import TRANSLATION
from localfit_ros.report.charts import BLUE, RED, chart, legend
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict

_TITLE = "Picks"
_LATEST, _RECENT_TRIES = 100, 20
_MOST_PARTS, _MOST_DRIFTS, _MOST_FEATURES = 50, 3, 3
_MOST_DOTS, _FEWEST_PER_DOT = 60, 10


def picks_section(index: GraspIndex) -> Section:
    """Success over time, any drift, and a table of objects."""
    outcomes = index.outcomes
    if not len(outcomes):
        return Section(_TITLE, Verdict("Nothing has been recorded yet."))
    drifts = find_drift(index)
    # Tables with no time column each get the time of their import.
    timed = len(np.unique(outcomes.time)) >= _FEWEST_PER_DOT
    headline = f"{outcomes.held.mean():.0%} of {len(outcomes)} picks held"
    if timed and len(outcomes) > _LATEST:
        headline += f", and {outcomes.held[-_LATEST:].mean():.0%} of the last {_LATEST}"
    warnings = [drift.describe() for drift in drifts[:_MOST_DRIFTS]]
    if timed and not drifts:
        warnings = ["Nothing holds less often than its record predicts."]

    since = {drift.part: time_text(drift.since) for drift in drifts if drift.part is not None}
    parts, count = worst_parts(
        index, _MOST_PARTS, list(since), _RECENT_TRIES if timed else len(outcomes)
    )
    table = [
        ["object", "held", "best grasp", "its probability", f"last {_RECENT_TRIES}", "drift since"]
    ]
    for part in parts:
        overall = f"{part.holds} of {part.tries}"
        recent = f"{part.recent_holds} of {part.recent_tries}"
        best = _best_cells(part.best, outcomes.schema.has_pose)
        table.append([part.name, overall, *best, recent, since.get(part.number, "")])
    table = [row[: 4 + bool(timed or since) + bool(since)] for row in table]

    remarks = ["The worst objects come first. Grasps are in mm, in the object's frame."]
    if outcomes.schema.hand:  # Its grasps have no frame in common, and are drawn on their views.
        table, remarks = [row[:2] + row[4:] for row in table], ["The worst objects come first."]
    if count > len(parts):
        remarks.append(f"These are {len(parts)} of {count} objects.")
    if not timed:
        remarks.append("These picks have too few distinct times to show a trend.")
    charts = [success_chart(outcomes, drifts[:_MOST_DRIFTS])] if timed else []
    return Section(_TITLE, Verdict(" ".join([f"{headline}.", *warnings]), table, remarks), charts)


@chart
def success_chart(figure: Figure, outcomes: Outcomes, drifts: list[Drift]) -> str:
    """The share that held in each stretch of picks."""
    axes, count = figure.add_subplot(), len(outcomes)
    stretches = np.array_split(np.arange(count), min(count // _FEWEST_PER_DOT, _MOST_DOTS))
    dated = bool(is_date(outcomes.time).all())

    places = outcomes.time.astype("datetime64[s]") if dated else np.arange(1, count + 1)
    shares = [100 * outcomes.held[rows].mean() for rows in stretches]
    axes.plot(
        places[[rows[-1] for rows in stretches]], shares, "o-", ms=4, color=BLUE, label="held"
    )
    for drift in drifts:
        axes.axvline(places[drift.first_row], color=RED, linestyle="--", label="drift began")
    axes.set(xlabel="time (UTC)" if dated else "pick", ylabel="picks that held (%)", ylim=(-3, 103))
    legend(figure)
    return f"Success over time. Each dot ends a stretch of about {len(stretches[-1])} picks."


def _best_cells(best: BestGrasp | None, has_pose: bool) -> list[str]:
    if best is None:
        return ["none has held", ""]
    pose, opening, features = best.grasp
    words = (
        ["at " + ", ".join(str(round(1000 * metres)) for metres in pose[TRANSLATION])]
        if has_pose
        else []
    )
    words += [f"opening {1000 * opening:.0f}"] if opening else []
    if len(features) <= _MOST_FEATURES:
        words += [f"{name} {value:.3g}" for name, value in features.items()]
    return ["; ".join([*words, f"id {best.id[:8]}…"]), f"{best.hold_probability:.2f}"]
