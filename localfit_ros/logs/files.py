"""Joint logs by path, whatever their format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.logs.bags.bag_log import log_from_messages
from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.tables.csv_log import log_from_table
from localfit_ros.logs.tables.table import read_table

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".zstd")
BAG_METADATA = "metadata.yaml"


def is_bag(path: str | Path) -> bool:
    """Whether the path names a bag, or a part of one, rather than a table."""
    path = Path(path)
    return path.is_dir() or path.name == BAG_METADATA or path.suffix.lower() in BAG_SUFFIXES


def read_log(
    path: str | Path, *, joints: Sequence[str] | None = None, topic: str | None = None
) -> JointLog:
    """Read a bag or a CSV file. By default it gives the main publisher's joints."""
    if is_bag(path):
        return log_from_messages(str(path), _read_states(Path(path), topic), joints)
    return log_from_table(read_table(path), joints, topic)


def read_messages(path: str | Path, *, topic: str | None = None) -> Iterator[JointMessage]:
    """A bag's messages as they were recorded, or a CSV file's valid rows."""
    if is_bag(path):
        return (message for message, _ in _read_states(Path(path), topic))
    return read_log(path, topic=topic).messages()


def write_bag(path: str | Path, log: JointLog) -> None:
    """Write the log's valid rows to a new ROS 2 bag, as MCAP, on /joint_states."""
    from localfit_ros.logs.bags.bag import write_states  # rosbags is slow to import

    write_states(Path(path), log.messages())


def _read_states(path: Path, topic: str | None) -> Iterator[tuple[JointMessage, Floats]]:
    from localfit_ros.logs.bags.bag import read_states  # rosbags is slow to import

    return read_states(_locate_bag(path), topic)


def _locate_bag(path: Path) -> Path:
    """The file or folder that rosbags can open."""
    if not path.exists():
        raise FileError(f"{path} does not exist; check the path.")
    if path.suffix == ".zstd" and not path.with_name(BAG_METADATA).exists():
        raise FileError(f"{path} has no {BAG_METADATA} beside it; unpack it with `zstd -d`.")
    if path.name == BAG_METADATA or path.suffix == ".zstd":
        return path.parent
    if not path.is_dir() or (path / BAG_METADATA).exists():
        return path
    # A recorder that was killed leaves its data but no metadata.
    files = [file for file in path.glob("*") if file.suffix in (".mcap", ".db3")]
    if len(files) != 1:
        raise FileError(
            f"{path} has no {BAG_METADATA}; give a bag's own folder, or one .mcap, .db3 or .bag "
            "file, or restore the metadata with `ros2 bag reindex`."
        )
    return files[0]
