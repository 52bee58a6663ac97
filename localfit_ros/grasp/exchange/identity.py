"""Identifies imported table rows, so that importing a table again adds no duplicate attempts.

A row's id is a hash of its contents, so an unchanged row always gets the same id. A stored attempt
keeps its id when its row is edited. To recognise the edited row, the store also keeps the attempt's
*origin*: 16 bytes that say what kind of table it came from, and which id its row had last. An
attempt that was recorded live has no origin, and is only ever recognised by its id.
"""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product, zip_longest
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.grasp.exchange.tables import TableRows, numeric_columns
from localfit_ros.grasp.outcomes import Outcomes, has_time_of_day, plain_label
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import BY_CHAIN, BY_ROW, StoreContents, id_version
from localfit_ros.logs import Table

# An origin starts with this many bytes for its kind, and the rest is the start of the row's id.
KIND_BYTES = 6
TIMED, UNTIMED = b"T", b"U"  # The first byte of a kind.


def make_origin(row_id: bytes, batch: str, timed: bool, view: bytes) -> bytes:
    """Return an imported row's origin: 16 bytes by which a later import recognises the row.

    The first 6 bytes encode `timed`, `batch` and `view`, and two rows can be the same attempt only
    if those bytes are equal. The other 10 bytes are the start of `row_id`.

    Args:
        row_id: The hash of the row's contents.
        batch: The name that the user gave this import with `--batch`, which keeps equal rows of
            different imports apart.
        timed: Whether the row had a time. If not, its attempt has the time of the import.
        view: The row's packed point cloud, or empty bytes if it has none.
    """
    kind = (TIMED if timed else UNTIMED) + hashlib.sha256(batch.encode() + view).digest()
    return kind[:KIND_BYTES] + row_id[:-KIND_BYTES]


def is_hash(one: bytes) -> bool:
    """Return whether the attempt id `one` may be the hash of an imported table row.

    The id's UUID version decides: imports use version 8, and used version 5 in file format 1.
    """
    return id_version(one) in (BY_ROW, BY_CHAIN)


def identity_columns(contents: StoreContents) -> list[str]:
    """Return the names of the columns that a store hashes into the ids of imported rows.

    An imported attempt's id is a hash of its table row. The hashed columns are fixed at the store's
    first import, so that adding a feature later changes no id.
    """
    schema = Schema() if contents.outcomes.schema.hand else contents.outcomes.schema
    return json.loads(contents.entries.get("identity", "[]")) or sorted(schema.columns)


class RowHasher(NamedTuple):
    """Computes a UUID for each of n imported table rows, by hashing the row's contents.

    Users' existing stores hold these ids, so the hash must not change.

    Attributes:
        values: The numbers to hash (features, opening and pose), with shape (n, columns).
        time: Each row's time in seconds, or NaN.
        batch: The name that was given with `--batch`.
        clouds: A hash of each row's point cloud, if the table names clouds.
    """

    values: Floats
    time: Floats
    batch: str
    clouds: Sequence[str] = ()

    def ids(self, held: Floats | Flags, labels: Iterable[str]) -> list[bytes]:
        """Hash each row's numbers, time, outcome (`held`) and object label into a 16-byte UUID.

        Identical rows get different ids, because each row's occurrence number is hashed too.
        """
        # A spreadsheet drops the last digits when it saves. Adding zero turns -0.0 into 0.0.
        with np.errstate(over="ignore"):
            rounded = [held, np.round(self.time, 3), self.values.astype(np.float32)]
        numbers = np.nan_to_num(np.column_stack(rounded).astype("<f8") + 0.0, nan=np.inf)
        texts = map("".join, zip_longest(labels, self.clouds, fillvalue=""))
        copies, ids = Counter[bytes](), []
        for row, text in zip(numbers, texts, strict=True):
            contents = row.tobytes() + json.dumps([text, self.batch]).encode()
            copies[contents] += 1
            one = bytearray(hashlib.sha256(contents + b"%d" % copies[contents]).digest()[:16])
            one[6], one[8] = one[6] & 0x0F | BY_ROW << 4, one[8] & 0x3F | 0x80
            ids.append(bytes(one))
        return ids

    def ids_before_edits(self, held: Floats, labels: Sequence[str]) -> Iterator[list[bytes]]:
        """Yield guesses at the content-hash ids that the rows had before the user edited the table.

        Each guess is a list with one id per row. Three versions of the object labels are tried: as
        given, normalised and blank. Each is tried with the outcomes (`held`) as given, and with the
        outcomes reversed in the rows that have a time of day.
        """
        spellings = labels, list(map(plain_label, labels)), [""] * len(labels)
        # Without a time of day, a row with the other outcome is more likely to be another attempt.
        outcomes = held, np.where(has_time_of_day(self.time), 1 - held, held)
        return (self.ids(*version) for version in product(outcomes, spellings))


def chained_ids(table: Table, rows: TableRows) -> Iterator[list[bytes]]:
    """Yield the ids that a table's rows would have got in version 1 of the store's file format.

    These ids let an import recognise rows that an old release imported. Each id is a running hash
    of all the rows up to that one. Two lists of ids are yielded: one for the table as it is, and
    one for the table before any notes were typed into its empty columns.
    """
    numeric, blank = numeric_columns(table), np.full(len(table), np.nan)
    notes = [name for name in table.columns if name not in numeric and "" in table.text(name)]
    for hashed in numeric, [*numeric, *notes]:
        columns = [numeric.get(name, blank) for name in table.columns if name in hashed]
        numbers = np.nan_to_num(np.column_stack([rows.held, rows.time, *columns]), nan=np.inf)
        digest, chain = hashlib.sha256(), []
        for row, label in zip(numbers, rows.labels, strict=True):
            digest.update(row.tobytes() + json.dumps(label).encode())
            chain.append(uuid.UUID(bytes=digest.digest()[:16], version=BY_CHAIN).bytes)
        yield chain


def infer_origins(
    outcomes: Outcomes, recorded: Collection[bytes], names: list[str], batch: str
) -> dict[bytes, bytes]:
    """Work out which table row each attempt came from, if an old release did not record that.

    That record is the attempt's origin: 16 bytes that encode the row's id, the import's `--batch`
    name and whether the row had a time. An imported attempt's id is a hash of its row. So each
    batch name is tried with and without a time, until the hash equals the id.

    The hash cannot be recomputed for version 1 of the file format, or for rows with point clouds.
    Such attempts are assumed to have no batch name. If several share one unrounded timestamp, that
    is taken for the time of the import, and their rows are assumed to have had no time.

    Args:
        outcomes: A store's attempts.
        recorded: The ids of the attempts that have an origin already, which are skipped.
        names: The columns that the store hashes into ids.
        batch: A batch name to try, besides the empty one.

    Returns:
        The reconstructed origins, by attempt id.
    """
    unknown = set(outcomes.ids.tolist()).difference(recorded)
    old = outcomes.rows(outcomes.has_id({one for one in unknown if is_hash(one)}))
    ids, origins, uses = old.ids.tolist(), {}, Counter(old.time)
    for one, time, view in zip(ids, old.time.tolist(), old.views, strict=True):
        if view or id_version(one) == BY_CHAIN:
            origins[one] = make_origin(one, "", uses[time] == 1 or time == round(time, 3), view)
    for name, timed in product({"", batch}, (True, False)):
        hasher = RowHasher(old.named_values(names), np.where(timed, old.time, np.nan), name)
        for one in set(ids).intersection(hasher.ids(old.held, old.labels)):
            origins[one] = make_origin(one, name, timed, b"")
    return origins
