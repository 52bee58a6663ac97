"""A ROS 2 bag's .db3 file."""

import os
import shutil
import sqlite3
from array import array
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from localfit_ros.logs.bags.storage import Record, Topic

_JOURNALS = "-wal", "-journal"


class SqliteStorage:
    """Reads as far as the file is sound, and never writes beside it."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        path = path.resolve()
        journals = [Path(f"{path}{suffix}") for suffix in _JOURNALS]
        journals = [file for file in journals if file.exists() and file.stat().st_size]
        torn = path.stat().st_size % _page_size(path)
        self.unfinished, address = bool(journals or torn), f"{path.as_uri()}?immutable=1"
        if self.unfinished:  # SQLite rewrites the files as it takes a journal in.
            folder = Path(cleanup.enter_context(TemporaryDirectory()))
            for file in (path, *journals):
                shutil.copyfile(file, folder / file.name)
            # It would fill the rest of a torn page with zeros, and give those as positions.
            os.truncate(folder / path.name, path.stat().st_size - torn)
            address = (folder / path.name).as_uri()
        self._database = cleanup.enter_context(closing(sqlite3.connect(address, uri=True)))
        self._database.execute("PRAGMA writable_schema = ON")  # So a file that is cut short opens.
        self._by_id = self._read_topics()
        self._ids, self._topic_ids, self._times = self._list_messages()
        used = set(np.unique(self._topic_ids).tolist())
        self.topics: Collection[Topic] = {self._by_id[one] for one in used & self._by_id.keys()}

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        wanted = [number for number, topic in self._by_id.items() if topic in topics]
        rows = np.flatnonzero(np.isin(self._topic_ids, wanted))
        for row in rows[np.argsort(self._times[rows], kind="stable")]:
            query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
            try:
                topic, time, data = self._database.execute(query, [int(self._ids[row])]).fetchone()
            except sqlite3.DatabaseError:  # A long message goes on in a page that is lost.
                self.unfinished = True
            else:
                yield Record(self._by_id[topic], time, data)

    def _read_topics(self) -> dict[int, Topic]:
        ask, definitions = self._database.execute, {}
        if ask("PRAGMA table_info(message_definitions)").fetchone():
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(ask(query))
        rows = ask("SELECT id, name, type, serialization_format FROM topics")
        return {row[0]: Topic(row[1], row[2], row[3], definitions.get(row[2], "")) for row in rows}

    def _list_messages(self) -> np.ndarray[tuple[int, int], np.dtype[np.int64]]:
        """Each one's id, topic and time. The index on time may be damaged, so it is not used."""
        found = array("q")
        try:
            for row in self._database.execute(
                "SELECT id, topic_id, timestamp FROM messages ORDER BY id"
            ):
                found.extend(row)
        except sqlite3.DatabaseError:
            if not found:
                raise
            self.unfinished = True
        return np.asarray(found).reshape(-1, 3).T


def _page_size(path: Path) -> int:
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(18)[16:], "big")
    return size if size > 1 else 2**16  # Which the header's two bytes spell as 1.
