"""Joint logs by path, whatever their format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.reader import LogReader
from localfit_ros.logs.tables.layout import Layout


def read_log(
    path: str | Path,
    *,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    layout: Layout | None = None,
) -> JointLog:
    """Read a bag or a CSV file. By default it gives the main publisher's joints."""
    return LogReader(topic, layout or Layout()).read(Path(path), joints)


def read_messages(path: str | Path, *, topic: str | None = None) -> Iterator[JointMessage]:
    """A bag's messages as they were recorded, or a CSV file's valid rows."""
    return LogReader(topic).messages(Path(path))


def write_bag(path: str | Path, log: JointLog) -> None:
    """Write the log's valid rows to a new ROS 2 bag, as MCAP, on /joint_states."""
    from localfit_ros.logs.bags.states import write_states  # rosbags is slow to import.

    write_states(Path(path), log.messages())
