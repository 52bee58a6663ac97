"""The report section for an operator: grasp success over time, and the objects that fail most."""

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.arrays import Ints
from localfit_ros.grasp.outcomes import Outcomes, id_texts, is_date
from localfit_ros.grasp.query.drift import Drift, time_text
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.learn.rotations import TRANSLATION
from localfit_ros.report.charts import BLUE, RED, chart, legend
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict

_TITLE = "Attempts"
_LATEST, _LATEST_OF_PART = 100, 20  # The attempts that count as recent.
_MOST_ROWS = 50  # The most objects in the table, and the most dots in the chart.
_MOST_LISTED = 3  # The most drift warnings in the headline, and features in a grasp's description.
_FEWEST_PER_DOT = 10


def picks_section(index: GraspIndex) -> Section:
    """Build the report section on the success rate of the recorded grasp attempts.

    It has a chart over time, warnings of any drop in success, and a table of the worst objects.
    """
    outcomes, drifts = index.outcomes, index.drift()
    if not len(outcomes):
        return Section(_TITLE, Verdict("Nothing has been recorded yet."))
    # All rows of a table with no time column have the time of their import.
    timed = len(np.unique(outcomes.time)) >= _FEWEST_PER_DOT
    headline = f"{outcomes.held.mean():.0%} of {len(outcomes)} attempts held"
    if timed and len(outcomes) > _LATEST:
        headline += f", and {outcomes.held[-_LATEST:].mean():.0%} of the last {_LATEST}"
    warnings = [drift.describe() for drift in drifts[:_MOST_LISTED]]
    if timed and not drifts:
        warnings = ["Nothing holds less often than its earlier attempts predict."]

    since = {drift.part: time_text(drift.since) for drift in drifts if drift.part is not None}
    parts = worst_parts(index, _LATEST_OF_PART if timed else len(outcomes))
    table = [
        [
            "object",
            "held",
            "best grasp",
            "its probability",
            f"last {_LATEST_OF_PART}",
            "drift since",
        ]
    ]
    for part in sorted(parts, key=lambda part: part not in since)[:_MOST_ROWS]:
        rows, held = parts[part], outcomes.held[parts[part]]
        overall, recent = (
            f"{some.sum()} of {len(some)}" for some in (held, held[-_LATEST_OF_PART:])
        )
        table.append(
            [
                index.name(rows),
                overall,
                *_best_grasp(index, rows[held]),
                recent,
                since.get(part, ""),
            ]
        )
    table = [row[: 4 + bool(timed or since) + bool(since)] for row in table]

    remarks = ["The worst objects come first. Grasps are in mm, in the object's frame."]
    if outcomes.schema.hand:  # Its grasps have no frame in common, and are drawn on their views.
        table, remarks = [row[:2] + row[4:] for row in table], ["The worst objects come first."]
    if len(parts) > _MOST_ROWS:
        remarks.append(f"These are {_MOST_ROWS} of {len(parts)} objects.")
    if not timed:
        remarks.append("These attempts have too few distinct times to show a trend.")
    charts = [success_chart(outcomes, drifts[:_MOST_LISTED])] if timed else []
    return Section(_TITLE, Verdict(" ".join([f"{headline}.", *warnings]), table, remarks), charts)


def worst_parts(index: GraspIndex, latest: int) -> dict[int, Ints]:
    """Group grasp attempts by object, with the object of lowest recent success rate first.

    Args:
        index: The stored attempts.
        latest: How many of each object's newest attempts count towards its success rate.

    Returns:
        The row indices of all of each object's attempts, by the object's number.
    """
    parts, held = index.history.parts(), index.outcomes.held
    order, usual = np.argsort(parts, kind="stable"), held.sum() / max(len(held), 1)
    numbers, starts, counts = np.unique(parts[order], return_index=True, return_counts=True)
    running = np.append(0, np.cumsum(held[order]))
    ends = starts + counts
    recent = counts.clip(0, latest)
    # Two average attempts are added, so that one slip in one attempt is not yet the worst.
    rates = (running[ends] - running[ends - recent] + 2 * usual) / (recent + 2)
    return {
        int(numbers[one]): order[starts[one] : ends[one]]
        for one in np.argsort(rates, kind="stable")
    }


@chart
def success_chart(figure: Figure, outcomes: Outcomes, drifts: list[Drift]) -> str:
    """Plot the grasp success rate over time, and return the caption.

    A vertical line marks the start of each of `drifts`, which are detected drops in that rate.
    """
    axes, count = figure.add_subplot(), len(outcomes)
    segments = np.array_split(np.arange(count), min(count // _FEWEST_PER_DOT, _MOST_ROWS))
    dated = bool(is_date(outcomes.time).all())
    places = outcomes.time.astype("datetime64[s]") if dated else np.arange(1, count + 1)
    shares = [100 * outcomes.held[rows].mean() for rows in segments]
    axes.plot(places[[rows[-1] for rows in segments]], shares, "o-", ms=4, color=BLUE, label="held")
    for drift in drifts:
        axes.axvline(places[drift.first_row], color=RED, linestyle="--", label="drift began")
    axes.set(xlabel="time (UTC)" if dated else "attempt", ylabel="held (%)", ylim=(-3, 103))
    legend(figure)
    return f"Success over time. Each dot is the mean of about {len(segments[-1])} attempts."


def _best_grasp(index: GraspIndex, holds: Ints) -> list[str]:
    """Return two report cells: a description of an object's best grasp, and its probability.

    The argument `holds` gives the indices of the object's successful attempts. The best grasp is
    whichever of them has the highest success probability now. The cells are placeholders if the
    object has no successful attempt, or if the store uses point clouds.
    """
    if not len(holds) or index.schema.hand:
        return ["none has held", ""]
    _, newest = np.unique(index.history.arrays.attempts["grasp"][holds[::-1]], return_index=True)
    held = index.outcomes.rows(holds[::-1][np.sort(newest)[:_LATEST]])
    best = (probabilities := index.probabilities(held)).argmax()
    pose, opening, features = index.schema.grasp(held.values[best])
    position = ", ".join(str(round(1000 * metres)) for metres in pose[TRANSLATION])
    words = [f"at {position}"] * index.schema.has_pose + [f"opening {1000 * opening:.0f}"] * bool(
        opening
    )
    if len(features) <= _MOST_LISTED:
        words += [f"{name} {value:.3g}" for name, value in features.items()]
    return [
        "; ".join([*words, f"id {id_texts(held.ids)[best][:8]}…"]),
        f"{probabilities[best]:.2f}",
    ]
