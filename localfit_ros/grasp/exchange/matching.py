"""Finding a table's rows among a store's grasps, even after the table has been edited.

A row's id is a hash of its contents. It changes when someone adds a label, corrects an outcome,
or saves the table from a spreadsheet that rounds the numbers. Such a row is found by its time and
its numbers instead.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange.identity import IdRecipe, format1_ids, is_format1
from localfit_ros.grasp.exchange.tables import TableRows
from localfit_ros.grasp.labels import plain_label
from localfit_ros.grasp.outcomes import Outcomes, is_date
from localfit_ros.grasp.store.format import StoreContents

NEW = -1  # The place of a row that the store does not have.

# A spreadsheet saves at least six significant digits, and at least eight decimals of a small
# number. Two numbers are the same if they agree to both.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-5, 1e-8
_TINY = 1e-30
_OUTCOME_AND_LABEL, _OUTCOME, _NEITHER = slice(2), slice(1), slice(0)  # Parts of `_results`.


class Matches(NamedTuple):
    """One entry for each row of a table."""

    places: Ints  # The row's place among the stored outcomes, or NEW.
    forgotten: Flags


def match_export(rows: TableRows, ids: Sequence[bytes], known: StoreContents) -> Matches:
    """Pair an export's usable rows with the stored grasps that have their ids.

    Args:
        rows: The export's rows.
        ids: The id of each row.
        known: What the store holds and has forgotten.
    """
    places = _places(ids, known.outcomes.ids.tolist())
    return _matches(rows, places, np.array([one in known.forgotten for one in ids], dtype=bool))


def match_table(
    rows: TableRows, ids: Sequence[bytes], recipe: IdRecipe, known: StoreContents
) -> Matches:
    """Pair a table's usable rows with stored grasps, one to one, the closest matches first.

    Args:
        rows: The table's rows, with values in the store's schema.
        ids: The id of each row.
        recipe: How the ids were made.
        known: What the store holds and has forgotten.
    """
    stored, stored_ids = known.outcomes, known.outcomes.ids.tolist()
    chains = format1_ids(recipe, rows, known)
    by_chain = (_places(chain, stored_ids) for chain in chains)
    places = np.max([_places(ids, known.row_ids(stored_ids)), *by_chain], axis=0)
    gone = known.forgotten.union(known.row_ids(known.forgotten))
    forgotten = np.any([[one in gone for one in some] for some in (ids, *chains)], axis=0)

    row_groups, groups = _alike(rows, recipe, known, places)
    theirs, ours = _results(rows.outcome == 1, rows.labels), _results(stored.held, stored.labels)
    labelled = np.array([label != "" for _, label in theirs])
    # A row with no label fits any grasp, so those rows choose last.
    looser = product((labelled & ~forgotten, ~labelled & ~forgotten), (_OUTCOME, _NEITHER))
    for chosen, same in (rows.usable, _OUTCOME_AND_LABEL), *looser:
        _pair(
            places,
            {row: (group, theirs[row][same]) for row, group in row_groups.items() if chosen[row]},
            {place: (group, ours[place][same]) for place, group in groups.items()},
        )
    if gone and (rows.usable & (places == NEW) & ~forgotten).any():
        forgotten |= _forgotten_before_an_edit(rows, recipe, gone.difference(ids))
    return _matches(rows, places, forgotten)


def _matches(rows: TableRows, places: Ints, forgotten: Flags) -> Matches:
    return Matches(np.where(rows.usable, places, NEW), rows.usable & forgotten & (places == NEW))


def _places(ids: Iterable[bytes], among: Iterable[bytes]) -> Ints:
    place_of = {one: place for place, one in enumerate(among)}
    return np.array([place_of.get(one, NEW) for one in ids], dtype=int)


def _results(held: Flags, labels: Iterable[str]) -> list[tuple[bool, str]]:
    return list(zip(held.tolist(), map(plain_label, labels), strict=True))


def _pair(places: Ints, rows: Mapping[int, Hashable], stored: Mapping[int, Hashable]) -> None:
    """Give each unpaired row the first unpaired stored grasp that has the same key."""
    taken, waiting = set(places.tolist()), defaultdict[Hashable, deque[int]](deque)
    for place, key in stored.items():
        if place not in taken:
            waiting[key].append(place)
    for row, key in rows.items():
        if places[row] == NEW and waiting.get(key):
            places[row] = waiting[key].popleft()


def _alike(
    rows: TableRows, recipe: IdRecipe, known: StoreContents, places: Ints
) -> tuple[dict[int, int], dict[int, int]]:
    """Group the unpaired rows by time and numbers, and find the stored grasps of each group.

    Returns the group of each such row, and of each such stored grasp. A group's number is that of
    its first row.
    """
    stored, row_groups, groups = known.outcomes, dict[int, int](), dict[int, int]()
    theirs, ours = (recipe.pick(stored.schema, one.values) for one in (rows, stored))
    # A spreadsheet drops the fractions of a second from a date.
    seconds = 1.0 if (is_date(rows.time) & (rows.time % 1 == 0))[rows.time >= 0].all() else 1e-3
    for timed in True, False:
        asked = np.flatnonzero(rows.usable & (places == NEW) & (np.isfinite(rows.time) == timed))
        if not len(asked) or not len(stored):
            continue
        times = stored.time if timed else np.full(len(stored), np.nan)
        points = _points(rows.time[asked] / seconds, theirs[asked])
        points, first, group = np.unique(points, return_index=True, return_inverse=True, axis=0)
        row_groups |= zip(asked.tolist(), asked[first][group.ravel()].tolist(), strict=True)
        distance, nearest = KDTree(points).query(
            _points(times / seconds, ours), p=np.inf, distance_upper_bound=1
        )
        near = np.flatnonzero(np.isfinite(distance))
        near = near[np.argsort(~np.isin(near, places), kind="stable")]  # Paired ones come first.
        like = asked[first][nearest[near]]
        own = _of_this_batch(stored.rows(near), times[near], rows, like, recipe, known)
        groups |= zip(near[own].tolist(), like[own].tolist(), strict=True)
    return row_groups, groups


def _points(time: Floats, values: Floats) -> Floats:
    """Return coordinates in which rows that differ only by rounding are less than 1 apart."""
    relative, absolute = np.arcsinh(values / _TINY), np.arcsinh(values)
    points = np.column_stack([time, relative / _RELATIVE_ERROR, absolute / _ABSOLUTE_ERROR])
    return np.nan_to_num(points, nan=1 / _TINY)


def _of_this_batch(
    grasps: Outcomes,
    times: Floats,
    rows: TableRows,
    like: Ints,
    recipe: IdRecipe,
    known: StoreContents,
) -> Flags:
    """Return which stored grasps came from a table like this one, and not live or from a batch.

    Such a grasp, written as a row of this table, would get an id that the store has seen.
    """
    seen = {*known.outcomes.ids.tolist(), *known.forgotten, *known.edited.values()}
    # Request keys give ids like format 1's, but only an import gives many grasps the same time.
    imported = np.isfinite(times) | np.isin(grasps.time, _repeated(known.outcomes.time))
    own = is_format1(grasps.ids.tolist()) & imported & (not recipe.batch)
    clouds = [rows.clouds[row] for row in like] if rows.clouds else ()
    as_stored = times, recipe.pick(grasps.schema, grasps.values)
    for time, values in as_stored, (rows.time[like], recipe.values[like]):
        ids = recipe._replace(values=values).ids(grasps.held, time, grasps.labels, clouds)
        own |= np.array([one in seen for one in ids], dtype=bool)
    return own


def _repeated(values: Floats) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    return np.asarray(distinct[counts > 1])


def _forgotten_before_an_edit(rows: TableRows, recipe: IdRecipe, forgotten: set[bytes]) -> Flags:
    """Only ids are left of forgotten grasps, so this tries each row with its edits undone."""
    labels = rows.labels, list(map(plain_label, rows.labels)), [""] * len(rows.labels)
    # Without a time, a row with the other outcome is more likely to be another attempt.
    outcomes = rows.outcome, np.where(np.isnan(rows.time), rows.outcome, 1 - rows.outcome)
    id_lists = (
        recipe.ids(held, rows.time, names, rows.clouds) for held, names in product(outcomes, labels)
    )
    return np.asarray(np.any([[one in forgotten for one in ids] for ids in id_lists], axis=0))
