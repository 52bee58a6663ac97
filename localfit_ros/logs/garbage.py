"""Telling the rows that an arm produced from those that a failing logger did."""

from dataclasses import replace
from itertools import compress

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import FileError
from localfit_ros.logs.joint_log import CHANNELS, JointLog, is_absent
from localfit_ros.logs.timeline import runs_on, usual_period

LARGEST_READING = 1e9
LATEST_TIME = 2.0**31  # s; a ROS stamp holds no more
TRUSTED_RUN = 10  # rows; garbage does not follow on from itself for this long
LARGEST_JUMP = 0.5  # rad between two rows, beyond what the top speed explains
TOP_SPEED = 20.0  # rad/s
TIME_MARGIN = 600.0  # s by which a lone row may precede or follow the rest

# Temperatures and references often come at a rate of their own, so a row may lack them.
EXPECTED_CHANNELS = ("position", "velocity", "effort", "model_effort")


def without_unmeasured_joints(log: JointLog) -> JointLog:
    """The log without the joints that mostly lack a position, as a gripper's driver may."""
    counts = np.isfinite(log.position).sum(axis=0)
    measured = 2 * counts >= counts.max()
    if measured.all():
        return log
    names = ", ".join(compress(log.joints, ~measured))
    note = f"Left out {names}, whose position is mostly missing from {log.source}."
    return replace(log.select(list(compress(log.joints, measured))), notes=(*log.notes, note))


def without_garbage(log: JointLog, candidates: Flags | None = None) -> JointLog:
    """The log with only the sound rows among `candidates` valid, and a note of the others."""
    if candidates is None:
        candidates = np.ones(len(log), dtype=bool)
    notes = log.notes
    if (others := _second_publisher(log.effort, candidates)).any():
        candidates = candidates & ~others
        rows_of = f"{others.sum()} rows of {log.source} with zero or no effort"
        notes += (f"Skipped {rows_of}, as from a second publisher of the same joints.",)
    valid = candidates & _complete(log, candidates)
    if not valid.any():
        raise FileError(
            f"{log.source} has no row with a time and every joint's position; "
            "check the recording, or name only the joints that it covers."
        )
    rows = np.flatnonzero(valid)
    valid[rows] = _in_place(log.time[rows], log.position[rows])
    if skipped := int(candidates.sum() - valid.sum()):
        count = f"{skipped} of {candidates.sum()} rows"
        notes += (f"Skipped {count} of {log.source} that are incomplete or garbled.",)
    return replace(log, valid=valid, notes=notes)


def _second_publisher(effort: Floats, candidates: Flags) -> Flags:
    """Rows with no effort on any joint, if they take turns with rows that have some."""
    blank: Flags = candidates & ~(np.abs(effort) > 0).any(axis=1)
    turns = np.count_nonzero(np.diff(blank[candidates])) / 2
    rarer = min(blank.sum(), candidates.sum() - blank.sum())
    alternate = turns >= max(TRUSTED_RUN, rarer / 3) and blank.sum() < 0.95 * candidates.sum()
    return blank if alternate else np.zeros_like(blank)


def _complete(log: JointLog, candidates: Flags) -> Flags:
    """Rows with no absurd value, and with every value that most rows have."""
    complete = (np.abs(log.time) < LATEST_TIME) & np.isfinite(log.position).any(axis=1)
    for name in CHANNELS:
        values = getattr(log, name)
        if is_absent(values):
            continue
        for column in values.T:
            complete &= ~(np.abs(column) > LARGEST_READING)
            logged = ~np.isnan(column)
            share = logged[candidates].mean()
            if name in EXPECTED_CHANNELS and share > (0 if name == "position" else 0.5):
                complete &= logged
    return complete


def _in_place(time: Floats, position: Floats) -> Flags:
    """Rows that are part of a long smooth run, or that could belong with those runs."""
    period = usual_period(time)

    def follows(before: Ints, after: Ints) -> Flags:
        steps = time[after] - time[before]
        reach = LARGEST_JUMP + TOP_SPEED * np.abs(steps)
        smooth = runs_on(steps, period)
        for column in position.T:
            jump = np.abs(column[after] - column[before])
            smooth &= ~(np.minimum(jump, np.abs(jump - 2 * np.pi)) > reach)  # an angle may wrap
        return smooth

    rows = np.arange(len(time))
    continues = np.concatenate([[False], follows(rows[:-1], rows[1:])])
    run = np.cumsum(~continues)
    in_place: Flags = np.bincount(run)[run] >= TRUSTED_RUN
    trusted, doubted = rows[in_place], rows[~in_place]
    if len(trusted) < len(doubted):  # a list of poses, with no motion to judge a row by
        return np.ones(len(time), dtype=bool)

    slot = np.searchsorted(trusted, doubted)
    before, after = trusted[np.maximum(slot - 1, 0)], trusted[np.minimum(slot, len(trusted) - 1)]
    interrupts = (before != after) & follows(before, after)
    # A clock that was reset is far from the rest too, but it ticks.
    ticks = np.bincount(run, weights=continues & (np.diff(time, prepend=time[0]) > 0))[run[doubted]]
    timely = (ticks > 1) | _near(time[doubted], time[trusted], TIME_MARGIN)
    plausible = timely & ~interrupts
    for column in position.T:
        plausible &= _near(column[doubted], column[trusted], 2 * np.pi)
    in_place[doubted] = plausible
    return in_place


def _near(values: Floats, known: Floats, margin: float) -> Flags:
    far: Flags = (values < known.min() - margin) | (values > known.max() + margin)
    return ~far
