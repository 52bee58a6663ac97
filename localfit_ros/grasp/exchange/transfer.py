"""Importing tables into a store and merging stores, so that each attempt counts once."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.constants import LEAK_AUROC, LEAK_MIN_OUTCOMES
from localfit_ros.grasp.exchange.identity import identity_columns
from localfit_ros.grasp.exchange.pending import PendingImport
from localfit_ros.grasp.exchange.sources import export_source, store_source, table_source
from localfit_ros.grasp.exchange.tables import ColumnRoles, is_export, read_rows, schema_of
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore, store_exists
from localfit_ros.grasp.store.database import DamagedStoreError
from localfit_ros.grasp.store.format import OUTCOME_OPTIONS, StoreContents
from localfit_ros.grasp.store.proposals import RecentProposals
from localfit_ros.grasp.store.rescue import rescue
from localfit_ros.logs import Table
from localfit_ros.named import fields_of


class ImportResult(NamedTuple):
    """The result of an import or a merge.

    Attributes:
        new: How many grasps were added.
        offered: How many grasps the sources had.
        schema: The store's schema afterwards.
        notes: Warnings and counts for the user.
    """

    new: int
    offered: int
    schema: Schema
    notes: list[str]


def import_tables(
    path: Path, tables: Sequence[Table], columns: ColumnRoles, batch: str = "", update: bool = False
) -> ImportResult:
    """Import tables of grasp attempts into a store atomically, skipping rows that it has already.

    Args:
        path: The store. It is created if it does not exist.
        tables: Tables of attempts, or tables that `localfit grasps export` wrote.
        columns: The user's choice of which column means what.
        batch: A name for these attempts. Equal rows in different batches are different attempts.
        update: Whether a row may replace the outcome or label that is stored for its attempt.

    Raises:
        LocalfitError: A table cannot be read, or it is unclear whether its rows are new.
    """
    stored, now = _read_target(path)
    if len(stored.outcomes) and not is_export(tables[0]):
        _check_outcome_options(path, imported_columns(stored.entries, tables[0]), columns)
    stored = _adopt_schema(stored, schema_of(tables[0], columns, stored.outcomes.schema))
    pending, schema = PendingImport(stored, batch, update), stored.outcomes.schema
    parts = [read_rows(table, columns, schema_of(table, columns, schema)) for table in tables]
    for table, rows in zip(tables, parts, strict=True):
        pending.notes += rows.notes
        if is_export(table):
            pending.add(export_source(table, rows, pending.contents, batch, now))
        else:
            pending.contents.entries["identity"] = json.dumps(identity_columns(pending.contents))
            pending.add(table_source(table, rows, pending.contents, batch, now))
    if columns.outcome or columns.threshold is not None:
        named = replace(columns, outcome=columns.outcome or "held")
        pending.contents.entries["import"] = json.dumps(fields_of(named, OUTCOME_OPTIONS))
    new, offered = pending.write(path), sum(int(rows.usable.sum()) for rows in parts)
    return ImportResult(len(new), offered, new.schema, pending.notes + leak_notes(new))


def merge_stores(path: Path, sources: Sequence[Path], update: bool = False) -> ImportResult:
    """Copy the grasp attempts of other stores into one store, atomically.

    Attempts that the destination already has, or has deleted, are skipped.

    Args:
        path: The destination store. It is created if it does not exist.
        sources: The stores to read. A damaged one gives its intact attempts, and is not changed.
        update: Whether to also apply the sources' corrected outcomes and labels, and deletions.

    Raises:
        LocalfitError: A source cannot be read, or it is unclear whether its grasps are new.
    """
    stored, damaged = _read_target(path)[0], dict[Path, str]()
    fallback = stored.outcomes.schema if store_exists(path) else None
    found = [_read_or_rescue(source, fallback, damaged) for source in sources]
    pending = PendingImport(_adopt_schema(stored, found[0].outcomes.schema), "", update)
    # An id that any source has forgotten keeps its row out, whichever source has that row.
    bare_ids = {one for other in found for one in other.forgotten.difference(other.tombstones)}
    pending.contents.forgotten.update(bare_ids.difference(stored.outcomes.ids.tolist()))
    for source, contents in zip(sources, found, strict=True):
        pending.add(store_source(str(source), contents, pending.contents))
    new, offered = pending.write(path), sum(len(one.outcomes) for one in found)
    for source in damaged:
        RecentProposals(path).copy_from(RecentProposals(source))
    return ImportResult(len(new), offered, new.schema, [*damaged.values(), *pending.notes])


def imported_columns(entries: dict[str, str], table: Table) -> ColumnRoles:
    """Return the `--outcome`, `--failure` and `--threshold` options of a store's last import.

    The defaults are returned instead if none were saved, or if `table` lacks that outcome column.

    Args:
        entries: The store's key-value metadata, in which an import saves its options.
        table: A table that is about to be read.
    """
    columns = ColumnRoles(**json.loads(entries.get("import", "{}")))
    return columns if columns.outcome and table.has(columns.outcome) else ColumnRoles()


def _read_target(path: Path) -> tuple[StoreContents, float]:
    """Load the destination store of an import, and return its contents and its current time.

    The time is in seconds since 1970. A missing store gives empty contents and a time of zero.
    """
    if not store_exists(path):
        return StoreContents(Outcomes.empty(Schema()), set(), {}, {}, {}), 0.0
    with GraspStore(path) as store:
        return store.contents(), store.now()


def _read_or_rescue(path: Path, fallback: Schema | None, damaged: dict[Path, str]) -> StoreContents:
    """Load a grasp store that is to be merged, or recover its intact attempts if it is damaged.

    Args:
        path: The store's file.
        fallback: The schema to assume if damage has destroyed the store's own.
        damaged: If the store is damaged, a warning for the user is added here under `path`.
    """
    try:
        with GraspStore(path) as store:
            found = store.contents()
        del found.entries["uuid"]  # Only a store that replaces this one may share its request keys.
    except DamagedStoreError:
        found = rescue(path, fallback)
        damaged[path] = (
            f"{path} is damaged. {len(found.outcomes)} of its grasps are intact, and "
            f"{len(found.forgotten)} forgotten ids were found. Others may have been lost, and "
            "their grasps would return with the next import of their table. Import a backup "
            "first, or forget them again."
        )
    return found


def _adopt_schema(stored: StoreContents, offered: Schema) -> StoreContents:
    """Return a store's contents, with an empty store's schema completed from the data to import.

    A schema names the features and describes the gripper, and `offered` is that of the incoming
    data. Whatever `localfit grasps init` has set is kept, but `offered` always decides whether the
    store has poses. A store that has attempts is returned unchanged.
    """
    schema = stored.outcomes.schema
    if len(stored.outcomes):
        return stored
    if schema == Schema():
        schema = offered
    elif not schema.opening_column:
        objects, grasps = offered.object_features, offered.grasp_features
        schema = replace(schema, object_features=objects, grasp_features=grasps)
    return stored._replace(outcomes=Outcomes.empty(replace(schema, has_pose=offered.has_pose)))


def _check_outcome_options(path: Path, before: ColumnRoles, now: ColumnRoles) -> None:
    """Raise InputError if `--failure` or `--threshold` has changed for the same outcome column.

    `before` has the options of the last import into the store at `path`, and `now` has the new
    ones.
    """
    same_way = (before.failure, before.threshold) == (now.failure, now.threshold)
    if before.outcome == (now.outcome or "held") and not same_way:
        how = "with --failure" if before.failure else "without --failure"
        given = before.threshold
        how += " and without --threshold" if given is None else f" and with --threshold {given:g}"
        raise InputError(f"{path} read {before.outcome!r} {how}: use the same options again.")


def leak_notes(outcomes: Outcomes) -> list[str]:
    """Return a warning for each feature that alone predicts grasp success almost perfectly.

    Such a feature is probably target leakage: a value that was measured after the grasp.
    """
    schema, notes = outcomes.schema, []
    if schema.hand:
        return []  # With a hand, every feature is measured on the cloud, before the grasp.
    for name, values in zip(schema.features, outcomes.values.T, strict=False):
        held = outcomes.held[np.isfinite(values)]
        holds, slips = held.sum(), (~held).sum()
        if min(holds, slips) < LEAK_MIN_OUTCOMES:
            continue
        ranks = rankdata(values[np.isfinite(values)])
        area = (ranks[held].sum() - holds * (holds + 1) / 2) / (holds * slips)
        if max(area, 1 - area) >= LEAK_AUROC:
            notes.append(
                f"{name!r} alone tells holds from slips (AUROC {max(area, 1 - area):.3f}), so it "
                "is a likely leak. If it is measured after the grasp, a planner cannot know it: "
                "import into a new store, and name the features without it."
            )
    return notes
