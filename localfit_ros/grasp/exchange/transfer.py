"""Importing tables into a store, so that each attempt counts once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.leaks import leak_notes
from localfit_ros.grasp.exchange.pending import PendingImport
from localfit_ros.grasp.exchange.tables import (
    ColumnRoles,
    TableRows,
    is_export,
    read_rows,
    schema_of,
)
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore, all_or_nothing, store_exists
from localfit_ros.grasp.store.format import (
    OutcomeColumn,
    StoreContents,
    pack_outcome_column,
    pack_tombstones,
    unpack_outcome_column,
)
from localfit_ros.logs import Table
from localfit_ros.named import listed


class ImportResult(NamedTuple):
    """What came of putting outcomes into a store."""

    new: int
    offered: int
    schema: Schema
    notes: list[str]


def import_tables(
    path: Path, tables: Sequence[Table], columns: ColumnRoles, batch: str = "", update: bool = False
) -> ImportResult:
    """Add the tables' new rows to a store, all or none, as if one table after another.

    Args:
        path: The store. It is created if it does not exist.
        tables: Tables of attempts, or exports.
        columns: Which of their columns mean what.
        batch: A name for these attempts. Equal rows in different batches are different attempts.
        update: Whether a row may replace the outcome or label that is stored for its attempt.
    """
    schema, now = None, 0.0
    known = StoreContents(Outcomes.of(Schema(), np.empty(0), ()), set(), {}, {}, {})
    if store_exists(path):
        with GraspStore(path) as store:
            schema, known, now = store.schema(), store.contents(), store.now()
            if len(known.outcomes) and not is_export(tables[0]):
                _check_same_outcome_options(path, imported_columns(store, tables[0]), columns)
    parts: list[tuple[Table, Schema, TableRows]] = []
    for table in tables:
        own = schema_of(table, columns, schema)
        if schema is None or not (parts or len(known.outcomes)):
            schema = _initial_schema(schema, own)
            known = known._replace(outcomes=Outcomes.of(schema, np.empty(0), ()))
        rows = read_rows(table, columns, own)
        values = conform(Outcomes.of(own, rows.values, False), schema, table.source).values
        parts.append((table, own, rows._replace(values=values)))

    pending = PendingImport(known, batch, update, now)
    for table, own, rows in parts:
        if is_export(table):
            pending.add_export(table, own, rows)
        else:
            pending.add_table(table, rows)
    if columns.outcome or columns.threshold is not None:
        column = OutcomeColumn(columns.outcome or "held", columns.failure, columns.threshold)
        pending.contents.entries["import"] = pack_outcome_column(column)
    new = write_pending(path, known, pending)
    offered = sum(int(rows.usable.sum()) for *_, rows in parts)
    return ImportResult(len(new), offered, new.schema, pending.notes + leak_notes(new))


def write_pending(path: Path, known: StoreContents, pending: PendingImport) -> Outcomes:
    """Make all of an import's changes to a store or none, and return the grasps that it adds.

    Args:
        path: The store. It is created if it does not exist.
        known: The contents from which `pending` started.
        pending: The changes.
    """
    outcomes, forgotten, entries, edited, _ = pending.contents
    gone = np.array([one in forgotten for one in outcomes.ids.tolist()], dtype=bool)
    places = np.arange(len(outcomes))
    added = places >= len(known.outcomes) + len(known.tombstones)
    amended, new = np.isin(places, pending.amended), outcomes.rows(added & ~gone)
    new = new.rows(np.sort(np.unique(new.ids, return_index=True)[1]))  # An export may repeat a row.
    with all_or_nothing(path, new.schema) as store:
        store.set_schema(new.schema)
        store.put(dict(entries.items() - known.entries.items()))
        store.add(new)
        store.amend(outcomes.rows(amended))
        store.mark("edited", dict(edited.items() - known.edited.items()))
        store.forget(forgotten.intersection(known.outcomes.ids.tolist()))
        store.mark_forgotten(forgotten - known.forgotten)
        store.mark("tombstones", pack_tombstones(outcomes.rows(gone & (added | amended))))
    return new


def _check_same_outcome_options(path: Path, before: ColumnRoles, now: ColumnRoles) -> None:
    if before.outcome is None or before.outcome != (now.outcome or "held"):
        return
    if before.failure != now.failure:
        how = "with --failure" if before.failure else "without --failure"
    elif before.threshold != now.threshold:
        given = before.threshold
        how = "without --threshold" if given is None else f"with --threshold {given:g}"
    else:
        return
    raise InputError(f"{path} read {before.outcome!r} {how}: do the same again.")


def _initial_schema(stored: Schema | None, table: Schema) -> Schema:
    """An empty store keeps what `init` gave it, and takes the rest from the first table."""
    if stored is None or stored == Schema():
        return table
    named = stored if stored.opening_column else table
    objects, grasps = named.object_features, named.grasp_features
    return replace(stored, object_features=objects, grasp_features=grasps, has_pose=table.has_pose)


def imported_columns(store: GraspStore, table: Table) -> ColumnRoles:
    """The outcome column as the last import read it, if this table has that column."""
    text = store.get("import")
    outcome, failure, threshold = unpack_outcome_column(text) if text else ("", False, None)
    return (
        ColumnRoles(outcome, failure, threshold=threshold) if table.has(outcome) else ColumnRoles()
    )


def conform(outcomes: Outcomes, schema: Schema, source: str) -> Outcomes:
    """The same outcomes in a store's schema, which may have more features but no fewer."""
    own = outcomes.schema
    for name in ("gripper", "link"):
        theirs, ours = getattr(own, name), getattr(schema, name)
        if theirs and ours and theirs != ours:
            raise InputError(f"{source} is for the {name} {theirs!r}, and the store for {ours!r}.")
    if not own.same_hand(schema):
        raise InputError(f"{source} and the store are not for the same hand.")
    if own.has_pose != schema.has_pose:
        raise InputError(f"Of {source} and the store, only one has poses.")
    extra = [name for name in own.object_features if name not in schema.object_features]
    extra += [name for name in own.grasp_features if name not in schema.grasp_features]
    if extra:
        raise InputError(
            f"{source} has {listed(extra)}, and the store's object and grasp features are "
            f"{listed(schema.object_features)} and {listed(schema.grasp_features)}. "
            "`localfit grasps init` adds a feature to a store."
        )
    values = np.full((len(outcomes), len(schema.columns)), np.nan)
    values[:, schema.opening_column :] = outcomes.values[:, own.opening_column :]
    places = [schema.columns.index(name) for name in own.columns[: own.opening_column]]
    values[:, places] = outcomes.values[:, : own.opening_column]
    return replace(outcomes, schema=schema, values=values)
