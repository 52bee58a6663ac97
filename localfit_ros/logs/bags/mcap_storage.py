"""Read the serialised messages in an MCAP file, even if its recorder never closed it."""

import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from localfit_ros.logs.bags.decoding import Record, Topic

# The errors that the libraries can raise on reaching the broken end of an unfinished file.
_END_ERRORS = McapError, struct.error, KeyError, ValueError, RuntimeError, zstandard.ZstdError


class McapStorage:
    """An MCAP file. With a complete index only the chunks needed are read, and otherwise all."""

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
        """Return the topic of each channel number, or nothing if the file's index is incomplete."""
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
    """A stream that notices when it runs out, which the mcap library takes for a short record."""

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
