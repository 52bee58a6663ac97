"""A ROS 1 .bag file."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from rosbags.rosbag1 import Reader, ReaderError

from localfit_ros.errors import FileError
from localfit_ros.logs.bags.storage import Record, Topic


class Ros1Storage:
    """Needs the index that a recorder writes as it closes the file."""

    unfinished = False

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        try:
            self._reader = cleanup.enter_context(Reader(path))
        except ReaderError as error:
            if "not indexed" not in str(error):
                raise
            raise FileError(
                f"{path} is a ROS 1 bag that its recorder did not close; "
                "run `rosbag reindex` on a copy."
            ) from error
        self._by_id = {
            one.id: Topic(one.topic, one.msgtype, "ros1", one.msgdef.data)
            for one in self._reader.connections
            if one.msgcount
        }
        self.topics: Collection[Topic] = set(self._by_id.values())

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        wanted = [one for one in self._reader.connections if self._by_id.get(one.id) in topics]
        for connection, received_ns, data in self._reader.messages(wanted) if wanted else ():
            yield Record(self._by_id[connection.id], received_ns, data)
