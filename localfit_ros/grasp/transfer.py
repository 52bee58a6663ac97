"""Import and merge: outcomes from elsewhere into a store."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.tables import Columns, from_table, schema_of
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
    stored, count = None, 0
    if path.exists() and path.stat().st_size:
        with GraspStore(path) as store:
            stored, count = store.schema(), len(store)
    parts, notes, schema = [], [], stored if count else None
    for table in tables:
        own = schema_of(table, columns, schema or stored)
        outcomes, skipped = from_table(table, columns, own)
        schema = schema or own
        parts.append(conform(outcomes, schema, table.source))
        notes += skipped
    outcomes = Outcomes.joined(parts)
    with GraspStore(path, outcomes.schema, verify=False) as store:
        store.set_schema(outcomes.schema)
        new = store.add(outcomes)
        if columns.outcome:
            store.put(
                "import", json.dumps({"outcome": columns.outcome, "failure": columns.failure})
            )
    return Added(new, len(outcomes), outcomes.schema, notes)


def imported_columns(store: GraspStore, table: Table) -> Columns:
    """The outcome column as the last import read it, if this table has that column."""
    columns = Columns(**json.loads(store.get("import") or "{}"))
    return columns if columns.outcome and table.has(columns.outcome) else Columns()


def merge_stores(path: Path, sources: Sequence[Path]) -> Added:
    """Add the other stores' outcomes, except those that this one has, or has forgotten."""
    found = []
    for source in sources:
        with GraspStore(source) as store:
            found.append(store.read()[0])
    schema = found[0].schema
    if path.exists():
        with GraspStore(path) as store:
            schema = store.schema()
    pairs = zip(found, sources, strict=True)
    outcomes = Outcomes.joined([conform(part, schema, str(source)) for part, source in pairs])
    with GraspStore(path, schema, verify=False) as store:
        forgotten = store.forgotten()
        wanted = np.array([one not in forgotten for one in outcomes.ids.tolist()], dtype=bool)
        new = store.add(outcomes.rows(wanted))
    notes = [] if wanted.all() else [f"Left out {(~wanted).sum()} that this store has forgotten."]
    return Added(new, len(outcomes), schema, notes)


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
