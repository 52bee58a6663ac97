"""Merging stores, which also rescues the intact grasps of a damaged one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Flags
from localfit_ros.grasp.exchange.pending import forgotten_note
from localfit_ros.grasp.exchange.transfer import ImportResult, conform
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore, all_or_nothing, store_exists
from localfit_ros.grasp.store.database import DamagedStoreError
from localfit_ros.grasp.store.format import StoreContents
from localfit_ros.grasp.store.rescue import rescue

_OF_IMPORTS = "import", "identity"  # Entries without which a table's rows would seem new.


def merge_stores(path: Path, sources: Sequence[Path]) -> ImportResult:
    """Add other stores' grasps, all or none, except those that are stored or forgotten already.

    Args:
        path: The store to add to. It is created if it does not exist.
        sources: The stores to read. A damaged one gives its intact grasps, and is not changed.
    """
    own = None
    if store_exists(path):
        with GraspStore(path) as store:
            own = store.contents()
    schema, empty = own.outcomes.schema if own else None, not (own and len(own.outcomes))
    notes: list[str] = []
    found = [_read(source, schema, notes) for source in sources]
    first = found[0].outcomes.schema
    if schema is None or empty:  # `init` cannot say that a store has no poses.
        schema = replace(schema or first, has_pose=first.has_pose)

    stores, parts = [own] if own else [], []
    for contents, source in zip(found, sources, strict=True):
        outcomes = conform(contents.outcomes, schema, str(source))
        parts.append(outcomes.rows(~_known_by_row(contents, stores)))
        stores.append(contents)
    with all_or_nothing(path, schema) as store:
        store.set_schema(schema)
        for contents in reversed(stores):  # Where they disagree, the first one decides.
            store.put(contents.entries if empty and contents is not own else {})
            store.mark_edited(contents.edited)
            store.mark_forgotten(contents.forgotten)
        offered = Outcomes.joined(parts)
        notes += forgotten_note(len(store.forgotten().intersection(offered.ids.tolist())))
        return ImportResult(store.add(offered), sum(len(c.outcomes) for c in found), schema, notes)


def _read(source: Path, schema: Schema | None, notes: list[str]) -> StoreContents:
    """A new store takes a damaged one's place, so it gets its request keys and tuning too."""
    try:
        with GraspStore(source) as store:
            found = store.contents()
    except DamagedStoreError:
        found = rescue(source, schema)
        notes.append(f"{source} is damaged. {len(found.outcomes)} of its grasps are intact.")
        return found
    return found._replace(entries={k: v for k, v in found.entries.items() if k in _OF_IMPORTS})


def _known_by_row(source: StoreContents, others: Sequence[StoreContents]) -> Flags:
    """Return which grasps another store has from the same row, which it imported before an edit."""
    ids, rows = source.outcomes.ids.tolist(), set[bytes]()
    for other in others:
        rows.update(other.row_ids(set(other.outcomes.ids.tolist()).difference(ids)))
        rows.update(other.edited[one] for one in other.forgotten & other.edited.keys())
    return np.array([row in rows for row in source.row_ids(ids)], dtype=bool)
