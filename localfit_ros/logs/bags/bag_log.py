"""A joint log from a stream of messages."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import FileError
from localfit_ros.logs.garbage import without_garbage, without_unmeasured_joints
from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.publishers import Selection, choose_joints
from localfit_ros.logs.wanted import Wanted

SENT_CHANNELS = ("position", "velocity", "effort", "reference_velocity")

_Value = TypeVar("_Value")


class _Series:
    """The arrays of one length that came with one list of names, packed as they arrive."""

    def __init__(self) -> None:
        self.messages = array("q")
        self.values = bytearray()


def log_from_messages(
    source: str, states: Iterable[tuple[JointMessage, Floats]], wanted: Wanted
) -> JointLog:
    """One row for each message of the main publisher. A state is (message, reference velocity)."""
    stamps, received = array("d"), array("d")
    senders: dict[tuple[str, ...], array[int]] = defaultdict(lambda: array("q"))
    series: dict[str, dict[tuple[str, ...], _Series]] = defaultdict(lambda: defaultdict(_Series))
    commanded: set[bool] = set()
    for number, (message, reference) in enumerate(states):
        names = message.names
        stamps.append(message.stamp)
        received.append(message.received)
        senders[names].append(number)
        if len(message.effort):
            commanded.add(message.effort_is_command)
        sent = (message.position, message.velocity, message.effort, reference)
        for channel, values in zip(SENT_CHANNELS, sent, strict=True):
            if names and len(values) == len(names):
                packed = series[channel][names]
                packed.messages.append(number)
                packed.values += values.tobytes()
    if "position" not in series:
        raise FileError(f"{source} has no message with a position for each name; check the driver.")

    spelling, renamed = wanted.spellings(source, list(dict.fromkeys(chain(*senders))))
    senders = _respelled(senders, spelling)
    series = {channel: _respelled(packed, spelling) for channel, packed in series.items()}
    counts = {names: len(numbers) for names, numbers in senders.items()}
    selection = choose_joints(source, counts, wanted.joints, wanted.known)
    rows = np.sort(np.concatenate([senders[n] for n in senders if selection.makes_a_row(n)]))
    time, notes = np.asarray(stamps)[rows], (*renamed, *selection.notes)
    if not time.any() or (len(time) > 1 and np.ptp(time) == 0):
        time, alike = np.asarray(received)[rows], "the same" if time.any() else "zero"
        notes += (f"The stamps in {source} are all {alike}, so the times of recording are used.",)
    # Each buffer is let go once it is unpacked, so that the log is never in memory twice.
    channels = {name: _unpack(series.pop(name), rows, selection) for name in list(series)}
    log = JointLog.of(source, selection.joints, time, **channels)
    log = replace(log, notes=notes, effort_is_command=commanded == {True})
    return without_garbage(log if wanted.joints else without_unmeasured_joints(log))


def _respelled(
    by_names: dict[tuple[str, ...], _Value], spelling: dict[str, str]
) -> dict[tuple[str, ...], _Value]:
    return {tuple(spelling[name] for name in names): one for names, one in by_names.items()}


def _unpack(series: dict[tuple[str, ...], _Series], rows: Ints, selection: Selection) -> Floats:
    """One channel, of shape (rows, joints). `rows` are the numbers of the main messages."""
    channel = np.full((len(rows), len(selection.joints)), np.nan)
    for column, joint in zip(channel.T, selection.joints, strict=True):
        held = joint not in selection.main
        parts = [
            (packed.messages, np.frombuffer(packed.values)[names.index(joint) :: len(names)])
            for names, packed in series.items()
            if joint in names
        ]
        if not parts:
            continue
        numbers, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        order = np.argsort(numbers)
        latest = order[np.maximum(np.searchsorted(numbers[order], rows, side="right") - 1, 0)]
        known = numbers[latest] <= rows if held else numbers[latest] == rows
        column[known] = values[latest[known]]
    return channel
