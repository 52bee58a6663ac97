"""An MCAP file."""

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

from localfit_ros.logs.bags.storage import Record, Topic, ros2_name

_BREAKS = McapError, struct.error, KeyError, ValueError, RuntimeError, zstandard.ZstdError


class McapStorage:
    """Reads by the index, and so only the chunks that are needed, or else from end to end."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self._file = file = cleanup.enter_context(path.open("rb"))
        self._reader = SeekingReader(file, validate_crcs=True)
        file.seek(-len(MCAP0_MAGIC), 2)
        self.unfinished = file.read() != MCAP0_MAGIC or path.stat().st_size == len(MCAP0_MAGIC)
        self._by_channel = {} if self.unfinished else self._indexed_topics()
        self.topics: Collection[Topic] = set(self._by_channel.values()) or {
            record.topic for record in self._scan()
        }

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        if not self._by_channel:
            yield from (record for record in self._scan() if record.topic in topics)
            return
        for _, channel, message in self._reader.iter_messages({topic.name for topic in topics}):
            if (topic := self._by_channel[channel.id]) in topics:
                yield Record(topic, message.log_time, message.data)

    def _indexed_topics(self) -> dict[int, Topic]:
        """By channel. Empty if the file lacks any part of the index, as each is optional."""
        index = self._reader.get_summary()
        if not (index and index.statistics and index.chunk_indexes and index.schemas):
            return {}
        if not all(chunk.message_index_offsets for chunk in index.chunk_indexes):
            return {}
        return {
            number: _topic(channel, index.schemas)
            for number, channel in index.channels.items()
            if index.statistics.channel_message_counts.get(number)
        }

    def _scan(self) -> Iterator[Record]:
        schemas: dict[int, Schema] = {}
        topics: dict[int, Topic] = {}
        self._file.seek(len(MCAP0_MAGIC))
        with suppress(*_BREAKS if self.unfinished else ()):
            for record in _whole_records(self._file):
                if isinstance(record, Message):
                    yield Record(topics[record.channel_id], record.log_time, record.data)
                elif isinstance(record, Channel):
                    topics[record.id] = _topic(record, schemas)
                elif isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, DataEnd):
                    return


class _Watched:
    """Notices a short read, which the library takes for a short message."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.ran_out = stream, False

    def read(self, size: int) -> bytes:
        if self.ran_out:
            return b"\0"  # It skips the rest of a record before it gives what it has.
        data = self._stream.read(size)
        self.ran_out = len(data) < size
        return data


def _whole_records(stream: IO[bytes]) -> Iterator[McapRecord]:
    """Every record up to where the stream ends, with those of a chunk that it cuts in two."""
    watched: Any = _Watched(stream)
    for record in StreamReader(watched, skip_magic=True, emit_chunks=True).records:
        if watched.ran_out:
            if isinstance(record, Chunk):
                yield from _whole_records(BytesIO(_unpacked_start(record)))
            return
        yield from breakup_chunk(record, True) if isinstance(record, Chunk) else [record]


def _unpacked_start(chunk: Chunk) -> bytes:
    if chunk.compression == "zstd":
        return zstandard.ZstdDecompressor().decompressobj().decompress(chunk.data)
    if chunk.compression == "lz4":
        return bytes(lz4.frame.LZ4FrameDecompressor().decompress(chunk.data))
    return chunk.data


def _topic(channel: Channel, schemas: dict[int, Schema]) -> Topic:
    if not (schema := schemas.get(channel.schema_id)):
        return Topic(channel.topic, "", channel.message_encoding)
    definition = schema.data.decode(errors="replace")
    return Topic(channel.topic, ros2_name(schema.name), channel.message_encoding, definition)
