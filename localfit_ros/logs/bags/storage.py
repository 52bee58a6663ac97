"""Read the serialised messages in a ROS 1 .bag file, or in a ROS 2 bag's SQLite or MCAP file.

Each storage class has the same three members: `topics` is the set of topics that have messages,
`unfinished` says whether the end of the file is lost, and `records` reads it.
"""

import os
import shutil
import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC
from rosbags.rosbag1 import Reader, ReaderError

from localfit_ros.errors import FileError
from localfit_ros.logs.bags.decoding import Record, Topic

# The errors that the libraries can raise on reaching the broken end of an unfinished file.
_END_ERRORS = McapError, struct.error, KeyError, ValueError, RuntimeError, zstandard.ZstdError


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
    """A reader for a ROS 2 bag's SQLite (.db3) file, which stops at the first damaged page.

    The reader never changes the file, and creates no journal files in the bag's folder.
    """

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
        """Yield the rows of an SQL query. At a damaged database page, stop and set `unfinished`."""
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


class McapStorage:
    """A reader for a bag's MCAP file.

    If the file has a complete index, only the chunks that hold the requested topics are read.
    Otherwise the whole file is scanned.
    """

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self._file = file = cleanup.enter_context(path.open("rb"))
        self._reader = SeekingReader(file, validate_crcs=True)
        file.seek(-len(MCAP0_MAGIC), 2)
        self.unfinished = file.read() != MCAP0_MAGIC or path.stat().st_size == len(MCAP0_MAGIC)
        self._by_channel = {} if self.unfinished else self._indexed_topics()
        self.topics = set(self._by_channel.values()) or {topic for topic, _, _ in self._scan()}

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        """Yield the serialised messages on these topics, in the order in which they arrived."""
        if not self._by_channel:
            return (record for record in self._scan() if record[0] in topics)
        return (
            (topic, message.log_time, message.data)
            for _, channel, message in self._reader.iter_messages({one.name for one in topics})
            if (topic := self._by_channel[channel.id]) in topics
        )

    def _indexed_topics(self) -> dict[int, Topic]:
        """Return the topics that have messages, by MCAP channel id, as the file's index lists them.

        The result is empty if the index is missing or incomplete.
        """
        index = self._reader.get_summary()
        if not (index and index.statistics and index.chunk_indexes and index.schemas):
            return {}
        if not all(chunk.message_index_offsets for chunk in index.chunk_indexes):
            return {}
        counts = index.statistics.channel_message_counts
        return {n: _topic(one, index.schemas) for n, one in index.channels.items() if counts.get(n)}

    def _scan(self) -> Iterator[Record]:
        """Yield every complete message in the file, from start to end, without using the index."""
        schemas: dict[int, Schema] = {}
        topics: dict[int, Topic] = {}
        self._file.seek(len(MCAP0_MAGIC))
        with suppress(*_END_ERRORS if self.unfinished else ()):
            for record in _complete_records(self._file):
                if isinstance(record, Message):
                    yield topics[record.channel_id], record.log_time, record.data
                elif isinstance(record, Channel):
                    topics[record.id] = _topic(record, schemas)
                elif isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, DataEnd):
                    return


class _EndDetector:
    """A wrapper around a binary stream that sets `ended` when a read reaches the end of the data.

    The mcap library does not notice that a record was truncated, and returns it as a short one.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.ended = stream, False

    def read(self, size: int) -> bytes:
        if self.ended:
            return b"\0"  # The library must be able to skip the rest of a record to return it.
        data = self._stream.read(size)
        self.ended = len(data) < size
        return data


def _complete_records(stream: IO[bytes]) -> Iterator[McapRecord]:
    """Yield every complete MCAP record in a stream, including those in a truncated last chunk."""
    detector: Any = _EndDetector(stream)
    for record in StreamReader(detector, skip_magic=True, emit_chunks=True).records:
        if detector.ended:
            if isinstance(record, Chunk):
                yield from _complete_records(BytesIO(_decompress_start(record)))
            return
        yield from breakup_chunk(record, True) if isinstance(record, Chunk) else [record]


def _decompress_start(chunk: Chunk) -> bytes:
    """Return as much of a truncated chunk's content as can be decompressed."""
    if chunk.compression == "lz4":
        return bytes(lz4.frame.LZ4FrameDecompressor().decompress(chunk.data))
    zstd = zstandard.ZstdDecompressor().decompressobj()
    return zstd.decompress(chunk.data) if chunk.compression else chunk.data


def _topic(channel: Channel, schemas: dict[int, Schema]) -> Topic:
    """Describe an MCAP channel as a topic, with a ROS 1 type name converted to ROS 2's form."""
    if not (schema := schemas.get(channel.schema_id)):
        return Topic(channel.topic, "", channel.message_encoding)
    kind = schema.name.replace("/", "/msg/") if schema.name.count("/") == 1 else schema.name
    return Topic(channel.topic, kind, channel.message_encoding, schema.data.decode("latin-1"))
