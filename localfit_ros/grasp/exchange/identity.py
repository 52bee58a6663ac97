"""Which of a table's rows a store has already, so that importing it again adds only new rows."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange.tables import TableRows, named_values, numeric_columns
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.logs import Table

_BY_ROW, _BY_CHAIN = 8, 5  # The UUID versions of an imported row's id, now and in format 1.


class StoreContents(NamedTuple):
    """What a store has seen."""

    outcomes: Outcomes
    forgotten: set[bytes]


def row_ids(table: Table, rows: TableRows, names: Sequence[str], batch: str) -> list[bytes]:
    """An id for each of the table's `rows`, from its time, object, outcome and these columns.

    No other row or column has a say, but that the nth copy of a row is its nth try.
    """
    labels = (
        list(map("".join, zip(rows.labels, rows.clouds, strict=True)))
        if rows.clouds
        else rows.labels
    )
    return list(_ids(rows.outcome, rows.time, labels, named_values(table, names), batch))


def match_format1_ids(
    table: Table, rows: TableRows, names: Sequence[str], known: StoreContents
) -> tuple[Flags, Flags]:
    """The rows that a store holds, and those that it forgot, under the ids that format 1 gave.

    Such an id is a hash of all the numbers in the rows up to its own: a chain.
    """
    earlier = known.outcomes.rows(_versions(known.outcomes.ids.tolist()) == _BY_CHAIN)
    stored, forgotten = np.zeros((2, len(table)), dtype=bool)
    if not len(earlier) and _BY_CHAIN not in _versions(known.forgotten):
        return stored, forgotten
    held_ids = set(earlier.ids.tolist())
    for chain in _chains(table, rows):
        stored |= [one in held_ids for one in chain]
        forgotten |= [one in known.forgotten for one in chain]

    # An edit breaks the chain, but the rows that are still stored can be told by their contents.
    values = earlier.values[:, [earlier.schema.columns.index(name) for name in names]]
    times = earlier.time, np.full(len(earlier), np.nan)  # With no time, it got that of its import.
    alike = {one for time in times for one in _ids(earlier.held, time, earlier.labels, values, "")}
    stored |= [one in alike for one in row_ids(table, rows, names, "")]
    return stored, forgotten & ~stored


def _ids(
    held: Floats | Flags, time: Floats, labels: Iterable[str], values: Floats, batch: str
) -> Iterator[bytes]:
    # Rounded, as a spreadsheet drops the last digits when it saves. Adding zero turns -0.0 to 0.0.
    with np.errstate(over="ignore"):
        rounded = [held.astype(float), np.round(time, 3), values.astype(np.float32)]
    numbers: Floats = np.column_stack(rounded).astype(float) + 0.0
    copies: Counter[bytes] = Counter()
    for row, label in zip(np.nan_to_num(numbers, nan=np.inf), labels, strict=True):
        contents = row.astype("<f8").tobytes() + json.dumps([label, batch]).encode()
        copies[contents] += 1
        one = bytearray(hashlib.sha256(contents + b"%d" % copies[contents]).digest()[:16])
        one[6], one[8] = one[6] & 0x0F | _BY_ROW << 4, one[8] & 0x3F | 0x80
        yield bytes(one)


def _chains(table: Table, rows: TableRows) -> Iterator[list[bytes]]:
    """The chained ids of the table as it is, and as it was before a note was typed in it."""
    numeric, blank = numeric_columns(table), np.full(len(table), np.nan)
    notes = [name for name in table.columns if name not in numeric and "" in table.text(name)]
    for emptied in ([], notes) if notes else ([],):
        columns = [
            numeric.get(name, blank) for name in table.columns if name in (*numeric, *emptied)
        ]
        numbers = np.column_stack([rows.outcome, rows.time, *columns])
        digest, chain = hashlib.sha256(), []
        for row, label in zip(np.nan_to_num(numbers, nan=np.inf), rows.labels, strict=True):
            digest.update(row.tobytes() + json.dumps(label).encode())
            chain.append(uuid.UUID(bytes=digest.digest()[:16], version=_BY_CHAIN).bytes)
        yield chain


def _versions(ids: Iterable[bytes]) -> Ints:
    return np.array([one[6] >> 4 for one in ids])
