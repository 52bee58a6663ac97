"""Read the serialised messages in a ROS 1 .bag file or in a ROS 2 bag's SQLite file.

Each storage class, including McapStorage, has the same three members: `topics` is the set of topics
that have messages, `unfinished` says whether the end of the file is lost, and `records` reads it.
"""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag1 import Reader, ReaderError

from localfit_ros.errors import FileError
from localfit_ros.logs.bags.decoding import Record, Topic


class Ros1Storage:
    """A ROS 1 .bag file. It must have the index that a recorder writes when it closes the file."""

    unfinished = False

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        try:
            self._reader = cleanup.enter_context(Reader(path))
        except ReaderError as error:
            if "not indexed" not in str(error):
                raise
            cure = "run `rosbag reindex` on a copy"
            raise FileError(f"{path} is a ROS 1 bag that was never closed; {cure}.") from error
        self._by_id = {
            one.id: Topic(one.topic, one.msgtype, "ros1", one.msgdef.data)
            for one in self._reader.connections
            if one.msgcount
        }
        self.topics = set(self._by_id.values())

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        """Yield the serialised messages on these topics, in the order in which they arrived."""
        wanted = [one for one in self._reader.connections if self._by_id.get(one.id) in topics]
        for connection, received_ns, data in self._reader.messages(wanted) if wanted else ():
            yield self._by_id[connection.id], received_ns, data


class SqliteStorage:
    """A ROS 2 .db3 file, which is read as far as it is sound. Nothing is written beside it."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        path = path.resolve()
        journals = [Path(f"{path}{suffix}") for suffix in ("-wal", "-journal")]
        journals = [file for file in journals if file.exists() and file.stat().st_size]
        partial_page = path.stat().st_size % _page_size(path)
        self.unfinished, address = bool(journals or partial_page), f"{path.as_uri()}?immutable=1"
        if self.unfinished:  # SQLite changes the files when it applies a journal, so use copies.
            folder = Path(cleanup.enter_context(TemporaryDirectory()))
            for file in (path, *journals):
                shutil.copyfile(file, folder / file.name)
            # SQLite would fill the rest of a partial page with zeros, which would pass for data.
            os.truncate(folder / path.name, path.stat().st_size - partial_page)
            address = (folder / path.name).as_uri()
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        self._execute = execute = cleanup.enter_context(closing(database)).execute
        execute("PRAGMA writable_schema = ON")  # This lets a truncated file be opened.
        definitions = {}
        if execute("PRAGMA table_info(message_definitions)").fetchone():
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(execute(query))
        rows = execute("SELECT id, name, type, serialization_format FROM topics").fetchall()
        self._by_id = {r[0]: Topic(r[1], r[2], r[3], definitions.get(r[2], "")) for r in rows}
        used = set(self._sound_rows("SELECT topic_id FROM messages ORDER BY id"))
        self.topics = {topic for number, topic in self._by_id.items() if (number,) in used}

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        """Yield the serialised messages on these topics, in their order in the file."""
        wanted = ",".join(str(number) for number, topic in self._by_id.items() if topic in topics)
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({wanted})"
        # Sorting by time would need the index on time, which is the likeliest part to be lost.
        for number, received_ns, data in self._sound_rows(f"{query} ORDER BY id"):
            yield self._by_id[number], received_ns, data

    def _sound_rows(self, query: str) -> Iterator[Any]:
        """Yield a query's rows until the first damaged page, which marks the file unfinished."""
        try:  # `yield from` would close the cursor, which fails if the database was closed first.
            for row in self._execute(query):  # noqa: UP028
                yield row
        except sqlite3.DatabaseError:
            self.unfinished = True


def _page_size(path: Path) -> int:
    """Return the page size in an SQLite file's header, in bytes. The value 1 there means 65536."""
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(18)[16:], "big")
    return size if size > 1 else 2**16
