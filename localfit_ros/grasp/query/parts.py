"""Parts: the objects of one label, or unlabelled ones that are nearly alike, counted as one."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Ints
from localfit_ros.grasp.outcomes import id_texts
from localfit_ros.grasp.query.index import GraspIndex
from localfit_ros.grasp.query.records import UNNAMED
from localfit_ros.grasp.schema import Grasp

_STRAY = 0.25  # An object with fewer tries than this share of its family's largest is a bad view.
_NAMING_FEATURES = 4
_HOLDS_COMPARED = 200  # The newest.
_PRIOR_TRIES = 2.0


class BestGrasp(NamedTuple):
    """The likeliest to hold of those that have held."""

    id: str
    grasp: Grasp
    hold_probability: float


class PartRecord(NamedTuple):
    """How one part has fared."""

    number: int
    name: str
    best: BestGrasp | None
    tries: int
    holds: int
    recent_tries: int
    recent_holds: int


def part_numbers(index: GraspIndex, rows: slice = slice(None)) -> Ints:
    """A number for each of these tries, which those of one label or one unnamed part share."""
    arrays = index.history.arrays
    seen, places = np.unique(
        arrays.grasps["object"][arrays.tries["grasp"][rows]], return_inverse=True
    )
    objects = arrays.objects[seen]
    order = np.lexsort((-objects["tries"], objects["family"]))
    largest = order[np.searchsorted(objects["family"][order], objects["family"])]
    centres = np.nan_to_num(arrays.object_steps[seen])
    same = np.linalg.norm(centres - centres[largest], axis=1) <= 1
    stray = objects["tries"] < _STRAY * objects["tries"][largest]
    main = np.where(same | stray, largest, np.arange(len(seen)))
    labels = np.where(objects["label"] == UNNAMED, objects["label"][main], objects["label"])
    return np.take(np.where(labels == UNNAMED, -1 - seen[main], labels), places)


def part_name(index: GraspIndex, number: int, rows: Ints) -> str:
    """A part's label, or else its usual features over some of its tries."""
    if number > UNNAMED:
        return index.history.labels[number]
    names = index.schema.object_features[:_NAMING_FEATURES]
    usual = np.sort(index.outcomes.values[rows, : len(names)], axis=0)[(len(rows) - 1) // 2]
    words = [f"{name} {value:.3g}" for name, value in zip(names, usual, strict=True)]
    return ", ".join(words) or "unnamed"


def worst_parts(
    index: GraspIndex, most: int, first: list[int], window: int
) -> tuple[list[PartRecord], int]:
    """The parts numbered `first`, then the worst over `window` tries; and how many exist."""
    numbers, parts, tries = np.unique(part_numbers(index), return_inverse=True, return_counts=True)
    order, ends = np.argsort(parts, kind="stable"), np.cumsum(tries)
    held, recent = index.outcomes.held, np.minimum(tries, window)
    running = np.append(0, np.cumsum(held[order]))
    holds, recent_holds = (running[ends] - running[ends - count] for count in (tries, recent))
    # One slip in one try is not yet the worst record.
    rates = (recent_holds + _PRIOR_TRIES * held.mean()) / (recent + _PRIOR_TRIES)
    records = []
    for part in np.lexsort((rates, ~np.isin(numbers, first)))[:most]:
        number, rows = int(numbers[part]), order[ends[part] - tries[part] : ends[part]]
        name, best = part_name(index, number, rows), _best(index, rows[held[rows]])
        counts = (int(column[part]) for column in (tries, holds, recent, recent_holds))
        records.append(PartRecord(number, name, best, *counts))
    return records, len(numbers)


def _best(index: GraspIndex, holds: Ints) -> BestGrasp | None:
    if not len(holds):
        return None
    _, newest = np.unique(index.history.arrays.tries["grasp"][holds[::-1]], return_index=True)
    held = index.outcomes.rows(holds[::-1][np.sort(newest)[:_HOLDS_COMPARED]])
    chances = index.votes(held.values)[0]["probability"]
    best = int(chances.argmax())
    return BestGrasp(
        id_texts(held.ids)[best], held.schema.grasp(held.values[best]), float(chances[best])
    )
