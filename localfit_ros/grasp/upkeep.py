"""Putting outcomes into a store from elsewhere, and thinning one out."""

from dataclasses import replace

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.named import listed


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


def thin(outcomes: Outcomes, keep: int) -> Outcomes:
    """At most `keep` outcomes, with every object's holds and slips in their old proportions.

    Each object's newest hold is kept first, so that recall still knows it. Keeping only the
    borderline cases would classify as well, but would make every probability wrong.
    """
    names = np.unique(outcomes.labels, return_inverse=True)[1]
    strata = 2 * np.where(outcomes.labels == "", -1 - outcomes.groups(), names) + outcomes.held
    newest_first = np.lexsort((-np.arange(len(outcomes)), -outcomes.time, strata))
    _, starts, sizes = np.unique(strata[newest_first], return_index=True, return_counts=True)
    random = np.random.default_rng(0)
    priority = np.empty(len(outcomes))
    for start, size in zip(starts, sizes, strict=True):
        rows = newest_first[start : start + size]
        priority[rows[0]] = -float(outcomes.held[rows[0]])
        priority[rows[1:]] = (random.permutation(size - 1) + 1.5) / size
    return outcomes.rows(np.sort(np.argsort(priority, kind="stable")[:keep]))
