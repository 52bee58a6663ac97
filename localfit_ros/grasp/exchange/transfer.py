"""Import and merge: outcomes from elsewhere into a store."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags
from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.identity import StoreContents, match_format1_ids, row_ids
from localfit_ros.grasp.exchange.leaks import leak_notes
from localfit_ros.grasp.exchange.tables import (
    ColumnRoles,
    TableRows,
    is_export,
    read_rows,
    schema_of,
)
from localfit_ros.grasp.outcomes import Outcomes, id_bytes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.store.format import (
    OutcomeColumn,
    pack_outcome_column,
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
    path: Path, tables: Sequence[Table], columns: ColumnRoles, batch: str = ""
) -> ImportResult:
    """Add the tables' new rows, all or none, to a store that need not exist yet.

    Equal rows are different tries if they are imported under different `batch` names.
    """
    schema, known, names = None, StoreContents(Outcomes.of(Schema(), np.empty(0), ()), set()), None
    if path.exists() and path.stat().st_size:
        with GraspStore(path) as store:
            schema, known = store.schema(), StoreContents(store.read()[0], store.forgotten())
            if len(known.outcomes):
                _check_same_outcome_options(path, imported_columns(store, tables[0]), columns)
            if identity := store.get("identity"):
                names = [str(name) for name in json.loads(identity)]
    parts, notes, offered, blank = [], [], 0, not len(known.outcomes)
    aliases: list[bytes] = []
    stored = set(known.outcomes.ids.tolist())
    for table in tables:
        own = schema_of(table, columns, schema)
        rows = read_rows(table, columns, own)
        schema, blank = _initial_schema(schema, own) if blank or schema is None else schema, False
        present, forgotten = np.zeros((2, len(table)), dtype=bool)
        if is_export(table):
            ids = [id_bytes(text) if text else uuid.uuid4().bytes for text in table.text("id")]
        else:
            # They stay the first import's, so that adding a feature makes no row new.
            names = names or sorted((Schema() if schema.hand else schema).columns)
            ids = row_ids(table, rows, names, batch)
            if not batch:
                present, forgotten = match_format1_ids(table, rows, names, known)
                aliases += compress(ids, present | forgotten)
        present |= [one in stored for one in ids]
        forgotten = (forgotten | [one in known.forgotten for one in ids]) & ~present
        notes += rows.notes + _left_out(table, rows, present, forgotten)
        new = rows._replace(usable=rows.usable & ~present & ~forgotten)
        part = conform(new.outcomes(own, ids), schema, table.source)
        # Times that are not dates count in the order in which they are stored.
        parts.append(part if is_export(table) else part.rows(np.argsort(part.time, kind="stable")))
        stored.update(compress(ids, new.usable))
        offered += int(rows.usable.sum())

    outcomes = Outcomes.joined(parts)
    with GraspStore(path, outcomes.schema, verify=False) as store:
        store.set_schema(outcomes.schema)
        if names:
            store.put("identity", json.dumps(names))
        store.mark_forgotten(aliases)  # So that they stay out even once the table has been sorted.
        added = store.add(outcomes)
        if columns.outcome or columns.threshold is not None:
            column = OutcomeColumn(columns.outcome or "held", columns.failure, columns.threshold)
            store.put("import", pack_outcome_column(column))
    return ImportResult(added, offered, outcomes.schema, notes + leak_notes(outcomes))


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


def _left_out(table: Table, rows: TableRows, present: Flags, forgotten: Flags) -> list[str]:
    notes = _forgotten_note(int((forgotten & rows.usable).sum()))
    if not is_export(table) and (untimed := (present & rows.usable & np.isnan(rows.time)).sum()):
        notes.append(
            f"{table.source}: took {untimed} rows as stored already, as they have no time and "
            "equal earlier ones. If they are new tries, give the table a time column, or import "
            "it with --batch and a name of its own."
        )
    return notes


def _initial_schema(stored: Schema | None, table: Schema) -> Schema:
    """An empty store keeps what `init` gave it, and takes the rest from the first table."""
    if stored is None or stored == Schema():
        return table
    named = stored if stored.opening_column else table
    objects, grasps = named.object_features, named.grasp_features
    return replace(stored, object_features=objects, grasp_features=grasps, has_pose=table.has_pose)


def _forgotten_note(count: int) -> list[str]:
    return [f"Left out {count} grasps that have been forgotten."] if count else []


def imported_columns(store: GraspStore, table: Table) -> ColumnRoles:
    """The outcome column as the last import read it, if this table has that column."""
    text = store.get("import")
    outcome, failure, threshold = unpack_outcome_column(text) if text else ("", False, None)
    return (
        ColumnRoles(outcome, failure, threshold=threshold) if table.has(outcome) else ColumnRoles()
    )


def merge_stores(path: Path, sources: Sequence[Path]) -> ImportResult:
    """Add the other stores' outcomes, except those that this one has, or any has forgotten."""
    found, forgotten = [], set()
    for source in sources:
        with GraspStore(source) as store:
            found.append(store.read()[0])
            forgotten |= store.forgotten()
    schema = found[0].schema
    if path.exists():
        with GraspStore(path) as store:
            schema = store.schema()
    pairs = zip(found, sources, strict=True)
    outcomes = Outcomes.joined([conform(part, schema, str(source)) for part, source in pairs])
    with GraspStore(path, schema, verify=False) as store:
        store.mark_forgotten(forgotten)
        skipped = len(store.forgotten().intersection(outcomes.ids.tolist()))
        return ImportResult(store.add(outcomes), len(outcomes), schema, _forgotten_note(skipped))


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
