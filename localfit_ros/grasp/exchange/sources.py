"""Converts CSV tables, exported stores and other stores to one common form for import: `Source`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.backup import read_backup
from localfit_ros.grasp.exchange.identity import (
    TIMED,
    RowHasher,
    chained_ids,
    identity_columns,
    infer_origins,
    make_origin,
)
from localfit_ros.grasp.exchange.matching import Attempts
from localfit_ros.grasp.exchange.tables import (
    TableRows,
    exported_names,
    named_values,
    times_without_seconds,
)
from localfit_ros.grasp.outcomes import Outcomes, id_bytes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import BY_ROW, StoreContents, id_version
from localfit_ros.logs import Table
from localfit_ros.named import listed


class Source(NamedTuple):
    """The grasp attempts of one file to import or merge, in the destination store's schema.

    Attributes:
        name: The file's name, for messages.
        attempts: The file's attempts, including deleted ones whose rows it still keeps.
        earlier_ids: Guesses at the ids that the attempts had before their rows were edited. Each
            guess is a list with one id per attempt.
        store: The file's whole contents, if it is a store or an export. None for a plain table.
        lines: For a plain table, each attempt's line number.
    """

    name: str
    attempts: Attempts
    earlier_ids: Iterable[Sequence[bytes]]
    store: StoreContents | None = None
    lines: Ints | None = None


def table_source(
    table: Table, rows: TableRows, target: StoreContents, batch: str, now: float
) -> Source:
    """Prepare a table's valid rows for import: give each a content-hash id, and sort them by time.

    Args:
        table: A table of grasp attempts.
        rows: The table's parsed rows.
        target: The contents of the destination store.
        batch: The name that was given with `--batch`, which is hashed into each id.
        now: The store's time in seconds. A row with no time gets the later of this and the host's
            clock.
    """
    hasher = RowHasher(named_values(table, identity_columns(target)), rows.time, batch, rows.clouds)
    every = rows.outcomes(hasher.ids(rows.held, rows.labels), now)
    order = np.argsort(every.time, kind="stable")  # Times that are not dates count in stored order.
    order = order[rows.usable[order]]
    outcomes = conform(every.rows(order), target.outcomes.schema, table.source)
    origins = {
        one: make_origin(one, batch, timed, view)
        for one, timed, view in zip(
            outcomes.ids.tolist(), np.isfinite(rows.time[order]), outcomes.views, strict=True
        )
    }
    chains = () if batch else chained_ids(table, rows)
    versions = chain(chains, hasher.ids_before_edits(rows.held, rows.labels))
    return Source(
        table.source,
        Attempts(outcomes, origins, times_without_seconds(table)[order]),
        ([ids[row] for row in order] for ids in versions),
        lines=np.array(list(map(table.line, order))),
    )


def export_source(
    table: Table, rows: TableRows, target: StoreContents, batch: str, now: float
) -> Source:
    """Prepare a table that `localfit grasps export` wrote for import, keeping its attempts' ids.

    Args:
        table: The exported table.
        rows: The table's parsed rows.
        target: The contents of the destination store.
        batch: If it is not empty, attempts that first came from a table get this batch name.
        now: The store's time in seconds. A row with no time gets the later of this and the host's
            clock.
    """
    # A row that someone has typed in has no id, so it is hashed like the row of any table.
    hasher = RowHasher(named_values(table, exported_names(rows.schema)), rows.time, batch)
    given = zip(table.text("id"), hasher.ids(rows.held, rows.labels), strict=True)
    ids = [id_bytes(text) if text else hashed for text, hashed in given]
    outcomes = rows.outcomes(ids, now).rows(rows.usable)
    outcomes = outcomes.rows(np.sort(np.unique(outcomes.ids, return_index=True)[1]))
    return store_source(table.source, read_backup(table, outcomes), target, batch)


def store_source(name: str, store: StoreContents, target: StoreContents, batch: str = "") -> Source:
    """Prepare another grasp store's attempts for merging, in the destination store's schema.

    Args:
        name: The other store's file, for messages.
        store: The other store's contents.
        target: The contents of the destination store.
        batch: If it is not empty, attempts that first came from a table get this batch name, which
            keeps them apart from equal rows in other batches.
    """
    outcomes = conform(store.with_tombstones().outcomes, target.outcomes.schema, name)
    inferred = infer_origins(outcomes, store.origins, identity_columns(store), batch)
    # An id from file format 1 looks like one made from a request key, so it does not show that the
    # attempt was imported.
    origins = {one: inferred[one] for one in inferred if id_version(one) == BY_ROW} | store.origins
    for one, view in zip(outcomes.ids.tolist(), outcomes.views, strict=True) if batch else ():
        if one in origins:
            origins[one] = make_origin(one, batch, origins[one].startswith(TIMED), view)
    attempts = Attempts(outcomes, origins)
    return Source(name, attempts, _earlier_ids(attempts, identity_columns(target), batch), store)


def _earlier_ids(attempts: Attempts, names: list[str], batch: str) -> Iterator[list[bytes]]:
    """Yield guesses at the ids that imported attempts had before a label or outcome was edited.

    An imported attempt's id is a hash of its table row, so an edit changes the id.

    Args:
        attempts: Another store's attempts.
        names: The columns whose values are hashed.
        batch: The `--batch` name to hash with. Attempts from other batches get empty ids.

    Yields:
        For each possible edit, a list with one id per attempt.
    """
    outcomes = attempts.outcomes
    kinds = tuple(make_origin(b"", batch, timed, b"") for timed in (True, False))
    in_batch = [origin.startswith(kinds) for origin in attempts.origins]
    hasher = RowHasher(outcomes.named_values(names), attempts.time, batch)
    for ids in hasher.ids_before_edits(outcomes.held * 1.0, outcomes.labels.tolist()):
        yield [one if own else b"" for one, own in zip(ids, in_batch, strict=True)]


def conform(outcomes: Outcomes, schema: Schema, source: str) -> Outcomes:
    """Rearrange grasp attempts into a store's column order, with NaN for features that they lack.

    Args:
        outcomes: The attempts, in the schema of the file that they came from.
        schema: The schema of the destination store.
        source: The name of that file, for messages.

    Raises:
        InputError: The attempts are for another gripper, or have a feature that the store lacks.
    """
    own = outcomes.schema
    for name in ("gripper", "link"):
        theirs, ours = getattr(own, name), getattr(schema, name)
        if theirs and ours and theirs != ours:
            raise InputError(f"{source} is for the {name} {theirs!r}, and the store for {ours!r}.")
    if not own.same_hand(schema):
        raise InputError(f"{source} and the store are not for the same hand.")
    if own.has_pose != schema.has_pose:
        raise InputError(f"Only one of {source} and the store has poses. Both or neither must.")
    names, wanted = exported_names(own), exported_names(schema)
    if extra := [name.partition("/")[2] for name in names if name not in wanted]:
        raise InputError(
            f"{source} has {listed(extra)}, but the store's object features are "
            f"{listed(schema.object_features)} and its grasp features are "
            f"{listed(schema.grasp_features)}. `localfit grasps init` adds a feature to a store."
        )
    values = np.full((len(outcomes), len(wanted)), np.nan)
    values[:, list(map(wanted.index, names))] = outcomes.values
    return replace(outcomes, schema=schema, values=values)
