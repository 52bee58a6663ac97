"""Choosing among the topics of a recording, and among the publishers that share one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from localfit_ros.errors import InputError
from localfit_ros.logs.joint_log import require_joints

USUAL_TOPIC = "/joint_states"
STRAY_SHARE = 0.01  # of the busiest publisher's messages


def choose_topic(source: str, topics: Collection[str], wanted: str | None) -> str:
    """The topic asked for, else the only one, else /joint_states."""
    if wanted is None and len(topics) == 1:
        return next(iter(topics))
    for topic in topics:
        if topic.strip("/") == (wanted or USUAL_TOPIC).strip("/"):
            return topic
    cause = f"no joint states on {wanted}" if wanted else "joint states on several topics"
    raise InputError(f"{source} has {cause}; choose with --topic from {', '.join(sorted(topics))}.")


@dataclass(frozen=True)
class Selection:
    """The joints of a log, and those among them whose messages are its rows."""

    joints: tuple[str, ...]
    main: frozenset[str]
    notes: tuple[str, ...]

    def makes_a_row(self, names: Collection[str]) -> bool:
        """Whether a message with these joints is the main publisher's, even if incomplete."""
        return 2 * len(self.main.intersection(names)) > len(self.main)


def choose_joints(
    source: str,
    counts: Mapping[tuple[str, ...], int],
    wanted: Sequence[str] | None,
    known: Collection[str] = (),
) -> Selection:
    """Follow the publisher with the most `known` joints, or else with the most joints.

    `counts` gives the messages of each list of names.
    """
    present = tuple(dict.fromkeys(name for names in counts for name in names))
    if wanted is not None:
        require_joints(source, wanted, present)
    eligible = frozenset(wanted or present)
    useful = {names: count for names, count in counts.items() if eligible.intersection(names)}
    fewest = STRAY_SHARE * max(useful.values())
    main = max(
        (names for names, count in useful.items() if count >= fewest),
        key=lambda names: (sum(name in known for name in names), len(names), counts[names]),
    )
    others = ", ".join(name for name in wanted or present if name not in main)
    if wanted is None:
        note = f"Left out {others}, which {source} logs apart; add any with --joints."
    else:
        note = f"{source} logs {others} apart, so each row has their latest values."
    return Selection(tuple(wanted or main), eligible.intersection(main), (note,) if others else ())
