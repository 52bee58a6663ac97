"""Choose the topic, the publisher and the joints to read, in the same way for bags and CSV files.

An arm and its gripper often publish on one topic, each with its own joints and at its own rate.
The arm is called the main publisher here, and each of its messages becomes one row of the log.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from localfit_ros.arrays import Floats, Ints
from localfit_ros.errors import InputError
from localfit_ros.logs.joint_log import require_joints
from localfit_ros.named import listed

DEFAULT_TOPIC = "/joint_states"
_STRAY_SHARE = 0.01  # A publisher with less than this share of the busiest's messages is ignored.


def choose_topic(source: str, topics: Collection[str], wanted: str | None) -> str:
    """Choose which of a log's joint state `topics` to read.

    The choice is the topic that the user asked for in `wanted`. If that is None, it is the only
    topic, or /joint_states if there are several.

    Raises:
        InputError: That topic is not among `topics`. `source` identifies the log in the message.
    """
    if wanted is None and len(topics) == 1:
        return next(iter(topics))
    for topic in topics:
        if topic.strip("/") == (wanted or DEFAULT_TOPIC).strip("/"):
            return topic
    cause = f"no joint states on {wanted}" if wanted else "joint states on several topics"
    raise InputError(f"{source} has {cause}; choose with --topic from {', '.join(sorted(topics))}.")


class Wanted(NamedTuple):
    """A request for the joints to read from a log, and for the names to give them.

    Attributes:
        joints: The joints to read, or None for all the arm's joints.
        known: Joint names from a URDF or an earlier log. One of these replaces a logged name that
            differs from it only by case or a prefix.
        chosen: The joints that the user named, exactly as they were typed.
    """

    joints: Sequence[str] | None
    known: Sequence[str]
    chosen: Sequence[str]


class Selection(NamedTuple):
    """The joints and the messages that were chosen from a bag or CSV file to build a JointLog.

    Each message of the arm's own ("main") publisher becomes one row of the log.
    """

    joints: dict[str, str]  # Maps each joint's name in the log to its name in the recording.
    main: set[str]  # The recorded names of the main publisher's joints.
    rows: Ints  # The numbers of the main publisher's messages, in order.
    notes: list[str]

    def gather(self, read: Callable[[str], Floats], rows: Ints | slice) -> Floats:
        """Collect one signal, such as position, for the selected joints, with shape (rows, joints).

        A joint that is published separately from the arm, such as a gripper's, keeps its latest
        value until its publisher sends a new one.

        Args:
            read: Takes a recorded joint name, and returns that joint's value in every message of
                the recording, with NaN where a message does not have it.
            rows: The messages to keep.
        """
        columns = (
            read(joint) if joint in self.main else pd.Series(read(joint)).ffill().to_numpy()
            for joint in self.joints.values()
        )
        return np.column_stack([column[rows] for column in columns])


def select_joints(
    source: str, publishers: Mapping[tuple[str, ...], Any], wanted: Wanted
) -> Selection:
    """Choose the joints and the messages to read from a topic that may have several publishers.

    The messages are those of the main publisher. That is the one that sends the most joints named
    in `wanted.known`, such as the URDF's, with ties going to the one that sends the most joints.

    Args:
        source: The path of the bag or CSV file, for notes and errors.
        publishers: Maps each distinct list of joint names to the indices of the messages that have
            that list.
        wanted: The joints to read.

    Raises:
        InputError: A wanted joint is not in the recording.
    """
    names, notes = _rename(source, list(dict.fromkeys(chain(*publishers))), wanted)
    recorded = {name: original for original, name in names.items()}
    if wanted.joints is not None:
        require_joints(source, wanted.joints, list(recorded))
    eligible = [recorded[name] for name in wanted.joints or recorded]
    counts = {sent: len(rows) for sent, rows in publishers.items() if set(sent) & set(eligible)}
    largest = max(
        (sent for sent, count in counts.items() if count >= _STRAY_SHARE * max(counts.values())),
        key=lambda sent: (sum(names[one] in wanted.known for one in sent), len(sent), counts[sent]),
    )
    main = set(largest) & set(eligible)
    if others := ", ".join(names[joint] for joint in eligible if joint not in main):
        left_out = f"Left out {others}, which {source} logs apart; add any with --joints."
        merged = f"{source} logs {others} apart, so each row has their latest values."
        notes.append(merged if wanted.joints else left_out)
    # A message that lacks a few of the main joints still makes a row, which will be invalid.
    rows = [publishers[sent] for sent in publishers if 2 * len(main & set(sent)) > len(main)]
    joints = {names[joint]: joint for joint in (eligible if wanted.joints else largest)}
    return Selection(joints, main, np.sort(np.concatenate(rows)), notes)


def _rename(source: str, logged: list[str], wanted: Wanted) -> tuple[dict[str, str], list[str]]:
    """Map each joint name in a log to the name that the caller uses for that joint.

    A `logged` name is replaced if it differs from a name in `wanted` only by case or a prefix.

    Returns:
        The mapping, and a list with a note for the user if any name was changed.
    """
    known = list(dict.fromkeys([*(wanted.joints or ()), *wanted.known]))
    changes, chosen = match_names(logged, known, wanted.chosen), wanted.chosen
    unknown = [name for name in chosen if name in logged and changes.get(name, name) not in known]
    if known and 0 < len(unknown) == len(chosen):
        raise InputError(f"--joints has {listed(chosen)}, which match none of {listed(known)}.")
    note = f"Took {listed(changes, 2)} in {source} for {listed(changes.values(), 2)}."
    renamed = {name: f"the other {name}" for name in changes.values()} | changes
    return {name: renamed.get(name, name) for name in logged}, [note] if changes else []


def match_names(
    logged: Sequence[str], known: Sequence[str], chosen: Collection[str] = ()
) -> dict[str, str]:
    """Map each logged joint name to the known name that differs from it only by case or a prefix.

    All the joints must share one prefix, which only one side has. So `ur_elbow` matches `elbow`,
    but `left_elbow` never matches `right_elbow`.

    Args:
        logged: The joint names in a log.
        known: The joint names in a URDF or a model.
        chosen: The joints that the user named. They decide between prefixes if a log has two arms.

    Returns:
        The known name for each logged name that needs to be changed.

    Raises:
        InputError: Several prefixes match about equally well.
    """
    by_prefix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for ours, theirs in product(logged, known):
        one, other = ours.casefold(), theirs.casefold()
        short, long = sorted((one, other), key=len)
        prefix = long.removesuffix(short)
        splits_a_number = prefix[-1:].isdigit() and short[:1].isdigit()  # Joint 12 is not joint 2.
        if long.endswith(short) and not splits_a_number:
            by_prefix[one.removesuffix(short), other.removesuffix(short)][ours] = theirs
    pairs = by_prefix.pop(("", ""), {})
    candidates = {}
    for prefixes, found in by_prefix.items():
        prefix, overlaps = "".join(prefixes), _names_in(found) & _names_in(pairs)
        if overlaps and chosen and set(chosen) <= found.keys() - pairs.keys():
            return found  # The user chose a second arm over the one whose names already match.
        # A prefix must end in a separator or be shared by several joints: "twist" is not "wist".
        is_prefix = len(found) > 1 or not prefix[-1].isalnum()
        if is_prefix and not overlaps and len(found) > len(pairs):
            candidates[prefix] = found
    if candidates:
        pairs = _best_prefix(candidates, chosen) | pairs
    taken = list(pairs.values())
    return {
        ours: theirs
        for ours, theirs in pairs.items()
        if ours not in known and theirs not in logged and taken.count(theirs) == 1
    }


def _names_in(pairs: dict[str, str]) -> set[str]:
    return {*pairs, *pairs.values()}


def _best_prefix(candidates: dict[str, dict[str, str]], chosen: Collection[str]) -> dict[str, str]:
    """Choose between joint name prefixes, such as `left_` and `right_`, in a log with several arms.

    Args:
        candidates: For each prefix, the mapping from logged names to known names that it gives.
        chosen: The joints that the user named.

    Returns:
        The mapping that covers the most `chosen` joints or, in a tie, the most joints.

    Raises:
        InputError: Several prefixes match about equally well.
    """
    covered = {prefix: len(_names_in(pairs) & set(chosen)) for prefix, pairs in candidates.items()}
    best = max(candidates, key=lambda prefix: (covered[prefix], len(candidates[prefix])))
    # A second arm is still a candidate if it has a joint fewer.
    tied = [
        prefix
        for prefix, pairs in candidates.items()
        if covered[prefix] == covered[best] and 2 * len(pairs) > len(candidates[best])
    ]
    if len(tied) > 1:
        raise InputError(
            f"The joints could be those with the prefix {listed(tied)}; say which, by giving "
            "their full names with --joints."
        )
    return candidates[best]
