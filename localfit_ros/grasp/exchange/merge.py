"""Merging stores, which also rescues the intact grasps of a damaged one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.grasp.exchange.pending import PendingImport
from localfit_ros.grasp.exchange.transfer import ImportResult, conform, write_pending
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore, store_exists
from localfit_ros.grasp.store.database import DamagedStoreError
from localfit_ros.grasp.store.format import StoreContents
from localfit_ros.grasp.store.proposals import RecentProposals
from localfit_ros.grasp.store.rescue import rescue

_OF_IMPORTS = "import", "identity", "identities"  # Without these, a table's rows would seem new.


def merge_stores(path: Path, sources: Sequence[Path], update: bool = False) -> ImportResult:
    """Add other stores' grasps, all or none, except those that are stored or forgotten already.

    Args:
        path: The store to add to. It is created if it does not exist.
        sources: The stores to read. A damaged one gives its intact grasps, and is not changed.
        update: Whether to apply their corrections, and to forget what they have forgotten.
    """
    own = None
    if store_exists(path):
        with GraspStore(path) as store:
            own = store.contents()
    schema, empty = own.outcomes.schema if own else None, not (own and len(own.outcomes))
    damaged: dict[Path, str] = {}
    found = [_read(source, schema, damaged) for source in sources]
    first = found[0].outcomes.schema
    if schema is None or empty:  # `init` cannot say that a store has no poses.
        schema = replace(schema or first, has_pose=first.has_pose)

    if own is None or empty:
        nothing = Outcomes.of(schema, np.empty(0), ())
        own = StoreContents(nothing, *(own[1:] if own else (set(), {}, {}, {})))
    pending = PendingImport(own, "", update, 0.0)
    pending.add_stores(
        [
            (name, one._replace(outcomes=conform(one.outcomes, schema, name)))
            for name, one in zip(map(str, sources), found, strict=True)
        ]
    )
    added, offered = write_pending(path, own, pending), sum(len(one.outcomes) for one in found)
    for source in damaged:
        RecentProposals(path).copy_from(RecentProposals(source))
    return ImportResult(len(added), offered, schema, [*damaged.values(), *pending.notes])


def _read(source: Path, schema: Schema | None, damaged: dict[Path, str]) -> StoreContents:
    """A new store takes a damaged one's place, so it gets its request keys too."""
    try:
        with GraspStore(source) as store:
            found = store.contents()
    except DamagedStoreError:
        found = rescue(source, schema)
        damaged[source] = (
            f"{source} is damaged. {len(found.outcomes)} of its grasps are intact, and "
            f"{len(found.forgotten)} forgotten ids were found. Others may have been lost, and "
            "their grasps would return with the next import of their table. Import a backup "
            "first, or forget them again."
        )
        return found
    return found._replace(entries={k: v for k, v in found.entries.items() if k in _OF_IMPORTS})
