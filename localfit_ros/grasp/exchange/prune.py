"""Pruning: writing a smaller store that predicts nearly as well as the whole one."""

import tempfile
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.exchange.constants import RECENT_SLIPS_KEPT
from localfit_ros.grasp.fitting.assessment import held_out_probabilities, most_scored
from localfit_ros.grasp.memory import build_index
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.store import GraspStore, write_changes
from localfit_ros.grasp.store.format import StoreContents
from localfit_ros.learn.splits import FOLDS, group_folds
from localfit_ros.modelfile import atomic_write


def prune(
    store: GraspStore, output: Path, most_grasps: int | None, most_bytes: float | None
) -> int:
    """Write a smaller copy of a store, and return how many grasps it has.

    Args:
        store: The store to copy.
        output: A file that does not exist yet.
        most_grasps: The most grasps to keep, or None for no limit.
        most_bytes: The largest size of the new file, or None for no limit.

    Raises:
        LocalfitError: The output exists, or no copy is small enough.
    """
    if output.exists():
        raise FileError(f"{output} exists already: prune writes a new store.")
    outcomes, _ = store.read()
    whole = store.contents()  # It has the labels as they were given, from which ids are made.
    if most_bytes is not None:  # Tombstones are larger than grasps, and would use up the budget.
        whole = whole._replace(tombstones={})
    keep = min(len(outcomes), most_grasps or len(outcomes))
    while True:
        kept = whole.outcomes.rows(np.isin(whole.outcomes.ids, thin(outcomes, keep).ids))
        ids = whole.forgotten.union(kept.ids.tolist()) & whole.origins.keys()
        origins = {one: whole.origins[one] for one in sorted(ids)}
        contents = _file_of(whole._replace(outcomes=kept, origins=origins))
        if most_bytes is None or len(contents) <= most_bytes:
            break
        if keep <= 1:
            raise InputError(f"The smallest copy of this store takes {len(contents) / 1e6:.3g} MB.")
        keep = max(1, min(keep - 1, int(keep * most_bytes / len(contents))))
    with atomic_write(output) as stream:
        stream.write(contents)
    return keep


def cost_of_pruning(outcomes: Outcomes, share: float) -> tuple[Flags, Floats, Floats]:
    """Cross-validate success predictions with and without pruning, to show the accuracy lost.

    Pruning keeps only a subsample of a store's attempts.

    Args:
        outcomes: The grasp attempts before pruning.
        share: The fraction of attempts that pruning keeps, from 0 to 1.

    Returns:
        Three arrays with an entry for each held-out attempt. The first says whether the attempt
        succeeded. The others have its success probability, as predicted from all the training
        attempts and from the pruned ones.
    """
    parts, most = [], most_scored(outcomes) // FOLDS
    for fold in group_folds(outcomes.groups()):
        training, asked = outcomes.rows(~fold), outcomes.rows(fold).sample(most)
        thinned = thin(training, max(1, round(share * len(training))))
        predictions = [held_out_probabilities(some, asked) for some in (training, thinned)]
        parts.append((asked.held, *predictions))
    held, whole, pruned = (np.concatenate(column) for column in zip(*parts, strict=True))
    return held, whole, pruned


def _file_of(contents: StoreContents) -> bytes:
    """Write `contents` to a temporary SQLite grasp store, and return that file's bytes."""
    with tempfile.TemporaryDirectory() as folder:
        write_changes(path := Path(folder, "pruned.db"), contents)
        return path.read_bytes()


def thin(outcomes: Outcomes, keep: int) -> Outcomes:
    """Subsample grasp attempts to at most `keep`, roughly preserving each object's success rate.

    Each object's newest success is kept first, so that the grasp can still be offered for that
    object. The failures since then come next, so that a grasp that has stopped working is still
    known to fail. The rest are a random sample. Keeping only the attempts near the boundary between
    success and failure would classify as well, but would distort the success rates, and so every
    predicted probability.
    """
    index = build_index(outcomes)
    outcomes, parts = index.outcomes, index.history.parts()
    age, _ = _ranks(parts, -np.arange(len(parts)))
    strata = 2 * parts + outcomes.held
    place, size = _ranks(strata, np.random.default_rng(0).random(len(parts)))
    age_in_kind, _ = _ranks(strata, age)
    latest_slips = ~outcomes.held & (age_in_kind == age) & (age < RECENT_SLIPS_KEPT)
    priority = np.where(latest_slips, age / RECENT_SLIPS_KEPT - 1, (place + 1.0) / size)
    priority[outcomes.held & (age_in_kind == 0)] = -2
    return outcomes.rows(np.sort(np.argsort(priority, kind="stable")[:keep]))


def _ranks(groups: Ints, keys: Floats | Ints) -> tuple[Ints, Ints]:
    """Rank rows within their groups, given each row's group number and sort key.

    Returns:
        Each row's rank in its group, where the smallest key has rank 0, and that group's size.
    """
    order = np.lexsort((keys, groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    places = np.argsort(order)
    return places - np.repeat(starts, sizes)[places], np.repeat(sizes, sizes)[places]
