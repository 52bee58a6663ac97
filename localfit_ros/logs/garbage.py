"""Find the rows of a joint log that are incomplete or corrupt, so that they can be skipped."""

from dataclasses import replace
from itertools import compress

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import FileError
from localfit_ros.logs.joint_log import CHANNELS, JointLog, is_absent
from localfit_ros.logs.timeline import is_continuous, usual_period
from localfit_ros.named import LARGEST_READING

LATEST_TIME = 2.0**31  # Seconds. A ROS time stamp cannot hold more.
SHORTEST_SEGMENT = 10  # Rows. Corrupt data never looks like smooth motion for this long.
LARGEST_JUMP = 0.5  # Radians between two rows, beyond what the top speed explains.
TOP_SPEED = 20.0  # rad/s. No arm's joint is faster.
TIME_MARGIN = 600.0  # Seconds by which an isolated row may precede or follow all the others.

# Temperatures and references often arrive at a rate of their own, so any row may lack them.
EXPECTED_CHANNELS = ("position", "velocity", "effort", "model_effort")


def without_unmeasured_joints(log: JointLog) -> JointLog:
    """Return the log without the joints whose position is missing from most rows.

    Some grippers' drivers publish such joints. A note tells the user which were left out.
    """
    counts = np.isfinite(log.position).sum(axis=0)
    measured = 2 * counts >= counts.max()
    if measured.all():
        return log
    names = ", ".join(compress(log.joints, ~measured))
    note = f"Left out {names}, whose position is mostly missing from {log.source}."
    return replace(log.select(list(compress(log.joints, measured))), notes=(*log.notes, note))


def check_time(time: Floats, name: str, source: str, remedy: str) -> None:
    """Raise FileError if a log's (n,) times never change, or are too large to be in seconds.

    The message names the time column, `name`, and the log, `source`. `remedy` tells the user how
    to correct the unit.
    """
    if 2 * np.count_nonzero(np.abs(time) >= LATEST_TIME) > len(time):
        raise FileError(
            f"{source} has times such as {np.nanmedian(time):.0f}, which look like milliseconds or "
            f"nanoseconds; {remedy}."
        )
    if len(np.unique(time[np.isfinite(time)])) == 1 and len(time) > SHORTEST_SEGMENT:
        raise FileError(f"{name!r} is the same in every row of {source}, so is not a time.")


def without_garbage(log: JointLog) -> JointLog:
    """Return the log with its incomplete and corrupt rows marked invalid, and counted in a note.

    Rows that are already marked invalid stay so, and are not counted.

    Raises:
        FileError: No usable row is left.
    """
    candidates, notes = log.valid, log.notes
    if (others := _from_second_publisher(log.effort, candidates)).any():
        candidates = candidates & ~others
        rows_of = f"{others.sum()} rows of {log.source} with zero or no effort"
        notes += (f"Skipped {rows_of}, as from a second publisher of the same joints.",)
    valid = candidates & _is_complete(log, candidates)
    if not valid.any():
        raise FileError(
            f"{log.source} has no row with a time and every joint's position; "
            "check the recording, or name only the joints that it covers."
        )
    valid[valid] = _is_plausible(log.time[valid], log.position[valid])
    if skipped := int(candidates.sum() - valid.sum()):
        count = f"{skipped} of {candidates.sum()} rows"
        notes += (f"Skipped {count} of {log.source} that are incomplete or garbled.",)
    return replace(log, valid=valid, notes=notes)


def _from_second_publisher(effort: Floats, candidates: Flags) -> Flags:
    """Return a mask of the rows that seem to come from a second publisher of the same joints.

    These are the rows with zero or no effort on every joint, provided that they alternate with rows
    that do have effort. A node such as joint_state_publisher causes that pattern. Only the rows in
    the mask `candidates` are considered.
    """
    blank: Flags = candidates & ~(np.abs(effort) > 0).any(axis=1)
    turns = np.count_nonzero(np.diff(blank[candidates])) / 2
    rarer = min(blank.sum(), candidates.sum() - blank.sum())
    alternate = turns >= max(SHORTEST_SEGMENT, rarer / 3) and blank.sum() < 0.95 * candidates.sum()
    return blank if alternate else np.zeros_like(blank)


def _is_complete(log: JointLog, candidates: Flags) -> Flags:
    """Return a mask of the log's rows that have no missing or absurdly large value.

    A row needs a time and a position for every logged joint. It needs a joint's velocity, effort or
    model effort only if most of the rows in the mask `candidates` have that value.
    """
    complete = (np.abs(log.time) < LATEST_TIME) & np.isfinite(log.position).any(axis=1)
    for name in CHANNELS:
        values = getattr(log, name)
        for column in () if is_absent(values) else values.T:
            complete &= ~(np.abs(column) > LARGEST_READING)
            logged = ~np.isnan(column)
            share = logged[candidates].mean()
            if name in EXPECTED_CHANNELS and share > (0 if name == "position" else 0.5):
                complete &= logged
    return complete


def _is_plausible(time: Floats, position: Floats) -> Flags:
    """Return a mask of the rows of a log whose time and joint positions do not look corrupt.

    A row is plausible if it belongs to a long run of smooth motion. Any other row must be near
    those runs in time and position, and must not interrupt a motion that continues smoothly around
    it. If most rows are in no such run, the log is taken to be a list of poses, and all rows pass.
    """
    period = usual_period(time)

    def follows(before: Ints, after: Ints) -> Flags:
        """Return whether an arm could have moved from each row `before` to each row `after`."""
        intervals = time[after] - time[before]
        reach = LARGEST_JUMP + TOP_SPEED * np.abs(intervals)
        smooth = is_continuous(intervals, period)
        for column in position.T:
            jump = np.abs(column[after] - column[before])
            smooth &= ~(np.minimum(jump, np.abs(jump - 2 * np.pi)) > reach)  # An angle may wrap.
        return smooth

    rows = np.arange(len(time))
    continues = np.concatenate([[False], follows(rows[:-1], rows[1:])])
    segment = np.cumsum(~continues)
    plausible: Flags = np.bincount(segment)[segment] >= SHORTEST_SEGMENT
    sound, doubtful = rows[plausible], rows[~plausible]
    if len(sound) < len(doubtful):  # This is a list of poses, with no motion to judge a row by.
        return np.ones(len(time), dtype=bool)

    slot = np.searchsorted(sound, doubtful)
    before, after = sound[np.maximum(slot - 1, 0)], sound[np.minimum(slot, len(sound) - 1)]
    interrupts = (before != after) & follows(before, after)
    # Stamps from a restarted clock are also far from the rest, but they keep advancing.
    ticks = np.bincount(segment, weights=continues & (np.diff(time, prepend=time[0]) > 0))
    timely = (ticks[segment[doubtful]] > 1) | _is_near(time[doubtful], time[sound], TIME_MARGIN)
    nearby = [_is_near(column[doubtful], column[sound], 2 * np.pi) for column in position.T]
    plausible[doubtful] = timely & ~interrupts & np.all(nearby, axis=0)
    return plausible


def _is_near(values: Floats, known: Floats, margin: float) -> Flags:
    """Return which `values` are no more than `margin` outside the range of the `known` values."""
    return np.asarray(~((values < known.min() - margin) | (values > known.max() + margin)))
