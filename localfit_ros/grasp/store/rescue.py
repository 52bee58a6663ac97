"""Reading the intact grasps of a damaged store.

SQLite gives up on a file whose header, table definitions or b-trees are damaged, although nearly
every row is still there. So this module searches the file's bytes for anything that starts like
one of our records, and keeps the records whose checksums match. The layout of records and overflow
pages is that of SQLite's "Database File Format".
"""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros.errors import FileError
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.database import decode, hash_of, is_intact, translate_errors
from localfit_ros.grasp.store.format import ENTRIES, StoreContents, unpack_schema, unpack_tombstone

_PAGE = 4096  # Bytes. This is SQLite's default, which every store has.
# The most and the fewest bytes of a long record that are kept on its own page.
_MOST_LOCAL, _LEAST_LOCAL = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
# The bytes that each small type code takes: NULL, six kinds of integer, a float, zero and one.
_SIZES = 0, 1, 2, 3, 4, 6, 8, 8, 0, 0

# A record starts with its header's length and its columns' types. Type 0x2c is a blob of 16 bytes.
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_GRASP = rb"[\x0a-\x20]\x00\x2c[\x01-\x09]"
_BLOB = rb"[\x03-\x05]\x2c"  # A view or a tombstone.
_ENTRY = rb"[\x04-\x06].%b[\x01-\x09](?:%b)" % (_VARINT, "|".join(["schema", *ENTRIES]).encode())
_FORGOTTEN = re.compile(rb"\x12\x02\x2c(?=(.{16}))", re.DOTALL)
# A row of `tried_on` or of `origins`. Only its second value, a view's hash or not, tells which.
_PAIR = re.compile(rb"\x23\x03\x2c\x2c(?=(.{16})(.{16}))", re.DOTALL)


def rescue(path: Path, fallback: Schema | None) -> StoreContents:
    """Recover the intact attempts and metadata of a damaged grasp store, without changing the file.

    The file's raw bytes are scanned for records, so this works even if SQLite cannot open it.

    Args:
        path: The damaged store.
        fallback: The schema to assume if the store's own is lost.

    Raises:
        FileError: Nothing is intact, or the schema is lost and there is no fallback.
    """
    with translate_errors(path):
        data = path.read_bytes()
    entries = {
        key: value
        for key, value, checksum in _records(data, _ENTRY, 3)
        if isinstance(value, str) and zlib.crc32(value.encode()) == checksum
    }
    blobs, tombstones = [b for _, b in _records(data, _BLOB, 2) if isinstance(b, bytes)], {}
    for blob in blobs:
        with suppress(ValueError):
            tombstones[unpack_tombstone(blob)[0]] = blob
    forgotten = {*_FORGOTTEN.findall(data), *tombstones}
    found = filter(is_intact, _records(data, _GRASP, 9))
    rows = {row[1]: row for row in found if row[1] not in forgotten}
    if "schema" in entries:
        schema = unpack_schema(entries.pop("schema"))
    else:
        schema = _assumed_schema(path, list(rows.values()), fallback)
    views, pairs, by_hash = dict.fromkeys(rows, b""), _PAIR.findall(data), {}
    if schema.hand:
        by_hash = {hash_of(blob): blob for blob in blobs}
        tried_on = {one: by_hash[key] for one, key in pairs if key in by_hash}
        views = {one: tried_on[one] for one in rows if one in tried_on}
    origins = {one: origin for one, origin in pairs if origin not in by_hash}
    outcomes = decode(schema, [rows[one] for one in views])
    outcomes = replace(outcomes, views=np.array(list(views.values()), dtype=object))
    return StoreContents(outcomes, forgotten, entries, origins, tombstones)


def _assumed_schema(path: Path, rows: list[list[Any]], fallback: Schema | None) -> Schema:
    """Return the feature names and gripper (the schema) for a damaged store that has lost its own.

    `fallback` is used if it has as many object features and grasp features as the newest of the
    recovered `rows`. Older rows may lack features that were added later.

    Raises:
        FileError: No row was recovered, or `fallback` is None or does not match.
    """
    if not rows:
        raise FileError(f"{path} is not a grasp store, or is damaged and has no intact grasp.")
    objects, grasps, geometry = (len(blob) // struct.calcsize("d") for blob in rows[-1][5:8])
    if fallback and len(fallback.object_features) == objects == fallback.opening_column - grasps:
        return replace(fallback, has_pose=geometry > 1)
    raise FileError(
        f"{path} is damaged, and has lost the names of its {objects} object features and {grasps} "
        "grasp features. Make the new store with `localfit grasps init`, with the same hand or the "
        "same features in the same order, and then merge again."
    )


def _records(data: bytes, start: bytes, columns: int) -> list[list[Any]]:
    """Scan the raw bytes of an SQLite file for one kind of record, and decode each one found.

    Args:
        data: The whole file.
        start: A regular expression that matches the start of the record's header.
        columns: How many columns a record must have.

    Returns:
        Each record's column values, in order of row id.
    """
    found = []
    for match in re.finditer(rb"(?<=[\x00-\x7f])(?=(%b)%b)" % (_VARINT, start), data, re.DOTALL):
        with suppress(ValueError, IndexError, struct.error):  # Other bytes can match by chance.
            if len(values := _record(data, match.end(1))) == columns:
                found.append((next(_varints(match[1])), values))
    return [values for _, values in sorted(found, key=lambda record: record[0])]


def _record(data: bytes, start: int) -> list[Any]:
    """Return the values of the SQLite record whose header begins at the offset `start`."""
    kinds = list(_varints(data[start + 1 : start + data[start]]))
    sizes = [_SIZES[kind] if kind < 12 else (kind - 12) // 2 for kind in kinds]
    ends = np.cumsum([data[start], *sizes]).tolist()
    payload = _payload(data, start, ends[-1])
    return [_value(kind, payload[a:b]) for kind, a, b in zip(kinds, ends, ends[1:], strict=False)]


def _payload(data: bytes, start: int, size: int) -> bytes:
    """Return the `size` bytes of the SQLite record at the offset `start` of the file `data`.

    A record that is too long for its page is reassembled from its linked list of overflow pages.
    """
    if size > len(data):
        raise ValueError("The record is longer than the file.")
    local = size if size <= _MOST_LOCAL else _LEAST_LOCAL + (size - _LEAST_LOCAL) % (_PAGE - 4)
    link = start + (local if local <= _MOST_LOCAL else _LEAST_LOCAL)
    payload = data[start:link]
    for _ in range(len(payload), size, _PAGE - 4):
        link = (struct.unpack_from(">I", data, link)[0] - 1) * _PAGE
        payload += data[link + 4 : link + _PAGE]
    return payload


def _value(kind: int, raw: bytes) -> Any:
    """Decode one column of an SQLite record from its `raw` bytes and its serial type, `kind`."""
    if kind >= 12:
        return raw.decode() if kind % 2 else raw
    if kind == 7:
        return struct.unpack(">d", raw)[0]
    return int(kind == 9) or int.from_bytes(raw, "big", signed=True)


def _varints(data: bytes) -> Iterator[int]:
    """Yield the SQLite variable-length integers (varints) that are encoded in `data`.

    Each byte carries seven bits, and its top bit is set if another byte follows.
    """
    value = 0
    for byte in data:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            yield value
            value = 0
