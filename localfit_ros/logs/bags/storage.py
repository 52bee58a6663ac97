"""What the readers of a bag's files have in common."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol


class Topic(NamedTuple):
    """A topic, and what it takes to decode its messages."""

    name: str
    kind: str  # As ROS 2 spells it: sensor_msgs/msg/JointState.
    encoding: str  # "cdr" in ROS 2, "ros1", or another program's.
    definition: str = ""  # The type's text, if the file has it.


class Record(NamedTuple):
    """One message, still serialised."""

    topic: Topic
    received_ns: int
    data: bytes


class Storage(Protocol):
    """One open file."""

    topics: Collection[Topic]  # Those that have messages.
    unfinished: bool  # Its recorder did not close it, or its end is lost.

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        """The messages on these topics, as they were received."""


def ros2_name(kind: str) -> str:
    """A type's name, from either ROS's spelling."""
    return kind.replace("/", "/msg/") if kind.count("/") == 1 else kind
