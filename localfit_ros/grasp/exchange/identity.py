"""The ids of imported rows. An id is a hash of its row, so the same row always gets the same id."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange.tables import TableRows, numeric_columns
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import BY_CHAIN, BY_ROW, StoreContents
from localfit_ros.logs import Table


class IdRecipe(NamedTuple):
    """What goes into the ids of a table's rows, besides their times, labels and outcomes."""

    names: Sequence[str]  # Of the store's columns that count.
    values: Floats  # Those columns, as the table gives them.
    batch: str
    no_seconds: Flags | bool = False  # Which times the table gives without seconds.
    ignored: Flags | bool = False  # Which columns to leave out when numbers are compared.

    def pick(self, schema: Schema, values: Floats) -> Floats:
        """Return the columns that count, and NaN for any that the store no longer has.

        Args:
            schema: The store's schema.
            values: Rows of values in that schema.
        """
        columns = [*schema.columns, *self.names]
        padded = np.pad(values, ((0, 0), (0, len(self.names))), constant_values=np.nan)
        return padded[:, [columns.index(name) for name in self.names]]

    def ids(
        self, held: Floats | Flags, time: Floats, labels: Iterable[str], clouds: Sequence[str]
    ) -> list[bytes]:
        """Return an id for each row of `values`. The nth copy of a row is its nth attempt.

        Args:
            held: Each row's outcome.
            time: Each row's time in seconds, or NaN.
            labels: Each row's label, as it was typed.
            clouds: A digest of each row's cloud. It is empty for a table without clouds.
        """
        texts = map("".join, zip_longest(labels, clouds, fillvalue=""))
        return list(_ids(held, time, texts, self.values, self.batch))


def format1_ids(table: Table, rows: TableRows, known: StoreContents) -> list[list[bytes]]:
    """Return the lists of ids that format 1 may have given a table's rows, if they can matter.

    Such an id is a hash of all the numbers in the rows up to its own: a chain.

    Args:
        table: The table.
        rows: The table's rows.
        known: The store's contents. If it has no id of format 1, there are no lists.
    """
    matter = BY_CHAIN in versions([*known.outcomes.ids.tolist(), *known.forgotten])
    return list(_chains(table, rows)) if matter else []


def versions(ids: Iterable[bytes]) -> Ints:
    """Return the UUID version of each of these `ids`, which tells how it was made."""
    return np.array([one[6] >> 4 for one in ids], dtype=int)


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
        one[6], one[8] = one[6] & 0x0F | BY_ROW << 4, one[8] & 0x3F | 0x80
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
            chain.append(uuid.UUID(bytes=digest.digest()[:16], version=BY_CHAIN).bytes)
        yield chain
