"""Import and merge: outcomes from elsewhere into a store."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.columns import Columns, schema_of
from localfit_ros.grasp.format import pack_outcome_column, unpack_outcome_column
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.tables import from_table
from localfit_ros.logs import Table
from localfit_ros.named import listed


class Added(NamedTuple):
    """What came of putting outcomes into a store."""

    new: int
    offered: int
    schema: Schema
    notes: list[str]


def import_tables(path: Path, tables: Sequence[Table], columns: Columns) -> Added:
    """Add the tables' rows, all or none, to a store that need not exist yet."""
    schema, blank = None, True
    if path.exists() and path.stat().st_size:
        with GraspStore(path) as store:
            schema, blank, before = (
                store.schema(),
                not len(store),
                imported_columns(store, tables[0]),
            )
        if (
            columns.outcome
            and before.outcome == columns.outcome
            and before.failure != columns.failure
            and not blank
        ):
            how = "with" if before.failure else "without"
            raise InputError(f"{path} read {before.outcome!r} {how} --failure: do the same again.")
    parts, notes = [], []
    for table in tables:
        own = schema_of(table, columns, schema)
        outcomes, skipped = from_table(table, columns, own)
        schema = _settled(schema, own) if blank or schema is None else schema
        parts.append(conform(outcomes, schema, table.source))
        notes += skipped
        blank = False
    outcomes = Outcomes.joined(parts)
    with GraspStore(path, outcomes.schema, verify=False) as store:
        store.set_schema(outcomes.schema)
        added = _add(store, outcomes, notes)
        if columns.outcome:
            store.put("import", pack_outcome_column(columns.outcome, columns.failure))
    return added


def _settled(stored: Schema | None, table: Schema) -> Schema:
    """What an empty store has been told stays. The first table settles the rest."""
    if stored is None or stored == Schema():
        return table
    named = stored if stored.opening_column else table
    objects, grasps = named.object_features, named.grasp_features
    return replace(stored, object_features=objects, grasp_features=grasps, has_pose=table.has_pose)


def _add(store: GraspStore, outcomes: Outcomes, notes: list[str]) -> Added:
    if barred := len(store.forgotten().intersection(outcomes.ids.tolist())):
        notes = [*notes, f"Left out {barred} grasps that have been forgotten."]
    return Added(store.add(outcomes), len(outcomes), outcomes.schema, notes)


def imported_columns(store: GraspStore, table: Table) -> Columns:
    """The outcome column as the last import read it, if this table has that column."""
    text = store.get("import")
    columns = Columns(*unpack_outcome_column(text)) if text else Columns()
    return columns if columns.outcome and table.has(columns.outcome) else Columns()


def merge_stores(path: Path, sources: Sequence[Path]) -> Added:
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
        store.bar(forgotten)
        return _add(store, outcomes, [])


def conform(outcomes: Outcomes, schema: Schema, source: str) -> Outcomes:
    """The same outcomes in a store's schema, which may have more features but no fewer."""
    own = outcomes.schema
    for name in ("gripper", "link"):
        theirs, ours = getattr(own, name), getattr(schema, name)
        if theirs and ours and theirs != ours:
            raise InputError(f"{source} is for the {name} {theirs!r}, and the store for {ours!r}.")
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
