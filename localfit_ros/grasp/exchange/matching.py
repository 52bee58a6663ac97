"""Finding the rows of a table, or another store's grasps, among a store's grasps.

A row's id is a hash of its contents. It changes when someone adds a label, corrects an outcome,
or saves the table from a spreadsheet that rounds the numbers. Such a row is found by its time and
its numbers instead. A forgotten grasp that has a tombstone is among the outcomes here, so it is
found in the same way. One that has only its bare id must be guessed at.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange.identity import IdRecipe, versions
from localfit_ros.grasp.exchange.rounding import MINUTE, half_steps, near_pairs, time_steps
from localfit_ros.grasp.exchange.tables import TableRows
from localfit_ros.grasp.labels import plain_label
from localfit_ros.grasp.outcomes import DAY, Outcomes, is_date
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import BY_CHAIN, BY_ROW, StoreContents, view_key

NEW = -1  # The place of a row that the store does not have.

_MISSING = -1e30  # Stands for NaN, so that empty cells equal each other.
_SAME = 1e-5, 1e-8  # Relative and absolute errors that distinct measurements exceed.
# A quaternion that was made from roll, pitch and yaw, and a position that was moved to its view's
# frame, no longer show their rounding. These allow two decimals of a radian and three of a metre.
_TURN_ERROR, _PLACE_ERROR = 0.0075, 0.001
_FAR_COARSER = 500  # A number with three digits fewer than another did not lose them by chance.


class Matches(NamedTuple):
    """One entry for each row."""

    places: Ints  # The row's place among the stored outcomes, or NEW.
    forgotten: Flags
    doubtful: Flags  # The row may be its grasp after rounding, or another attempt like it.
    maybe_forgotten: Flags  # The row is new, or is a forgotten grasp after rounding.


class _Candidates(NamedTuple):
    """Stored grasps in groups with the same time and numbers, and the groups that each row fits."""

    group_of: dict[int, int]  # By place.
    close: dict[int, list[int]]  # By row.
    rounded: dict[int, list[int]]  # By row. These agree only to the digits of the coarser one.


def match_table(
    rows: TableRows, id_lists: Sequence[Sequence[bytes]], recipe: IdRecipe, known: StoreContents
) -> Matches:
    """Pair a table's usable rows with stored grasps, one to one, the closest matches first.

    Args:
        rows: The table's rows, with values in the store's schema.
        id_lists: The id of each row, and then any lists of ids that format 1 gave the rows.
        recipe: How the ids were made.
        known: What the store holds and has forgotten.
    """
    stored_ids = known.outcomes.ids.tolist()
    by_chain = (_places(chain, stored_ids) for chain in id_lists[1:])
    places = np.max([_places(id_lists[0], known.row_ids(stored_ids)), *by_chain], axis=0)
    gone = known.with_row_ids(known.bare_ids())
    forgotten = np.any([_among(ids, gone) for ids in id_lists], axis=0)
    met = {one for ids in id_lists for one in ids}
    return _match_edited(rows, recipe, known, places, forgotten, met, rows.usable)


def match_grasps(
    rows: TableRows, theirs: StoreContents, recipe: IdRecipe, known: StoreContents
) -> Matches:
    """Pair another store's grasps with stored ones: by id, or else as the rows that they once were.

    Args:
        rows: The other store's grasps as rows, with values in this store's schema.
        theirs: The other store's contents, with an outcome for each row.
        recipe: How this store would make ids for those rows.
        known: What this store holds and has forgotten.
    """
    ids, stored_ids = theirs.outcomes.ids.tolist(), known.outcomes.ids.tolist()
    places = _places(ids, stored_ids)
    by_row = _places(theirs.row_ids(ids), known.row_ids(stored_ids))
    places = np.where((places == NEW) & ~np.isin(by_row, places), by_row, places)
    gone = known.with_row_ids(known.bare_ids())
    forgotten = _among(ids, known.bare_ids())
    forgotten |= _among(theirs.row_ids(ids), gone - theirs.bare_ids())

    # A row that had no time got that of its import. Live grasps and other batches' never match.
    asked = np.flatnonzero((places == NEW) & (versions(ids) == BY_ROW) & bool(stored_ids or gone))
    time, imported = np.full(len(ids), np.nan), np.zeros(len(ids), dtype=bool)
    for times in time[asked], rows.time[asked]:
        own = _of_this_batch(theirs.outcomes.rows(asked), times, recipe, theirs)
        time[asked[own]], imported[asked[own]] = times[own], True
    # The id of a row with a cloud cannot be made again, so its batch is unknown.
    if clouds := known.outcomes.schema.hand is not None:
        time[asked], imported[asked] = np.where(_shared(rows.time), np.nan, rows.time)[asked], True
    as_table = rows._replace(time=time, usable=rows.usable & imported)
    # With no time of day, two stores' rows that differ in outcome are two attempts.
    correctable = has_time_of_day(time)
    found = _match_edited(as_table, recipe, known, places, forgotten, _seen(theirs), correctable)
    return found._replace(doubtful=found.doubtful | (found.places != places) & clouds)


def _match_edited(
    rows: TableRows,
    recipe: IdRecipe,
    known: StoreContents,
    places: Ints,
    forgotten: Flags,
    met: set[bytes],
    correctable: Flags,
) -> Matches:
    """Pair the usable rows that their ids did not. `met` has the ids that the source explains."""
    stored, unpaired, places = known.outcomes, rows.usable & (places == NEW), places.copy()
    doubtful = np.zeros(len(places), dtype=bool)
    for timed, some, among, shared in _kinds(rows, unpaired, recipe, stored):
        if not len(asked := np.flatnonzero(some & (places == NEW))):
            continue
        groups, close, rounded = _candidates(rows, asked, timed, shared, known, places, among)
        most_pairs = min(len(asked), len(stored) - int((places != NEW).sum()))
        _pair(rows, stored, places, groups, close, forgotten, correctable)
        before = places.copy()
        _pair(rows, stored, places, groups, rounded, forgotten, correctable)
        by_rounding = np.flatnonzero(places != before)
        vague, is_rounded = _judge_rounding(rows, shared, stored, by_rounding, places[by_rounding])
        # A few short numbers of a long table resemble stored ones by chance.
        if is_rounded or 2 * len(by_rounding) >= most_pairs:
            doubtful[by_rounding[vague]] = True
        else:
            places[by_rounding[vague]] = NEW

    lost = {one for one in known.bare_ids() if met.isdisjoint([one, known.edited.get(one)])}
    new = rows.usable & (places == NEW) & ~forgotten
    if lost and new.any():
        gone = known.with_row_ids(lost)
        found = _before_an_edit(recipe, rows.outcome, rows.time, rows.labels, rows.clouds, gone)
        forgotten = forgotten | new & found
    # The doubt outlasts an import of the rounded rows, if a lost id may be from their table.
    kinds, paired = {*versions(lost)} & {BY_ROW, BY_CHAIN}, np.flatnonzero(places != NEW)
    same_kind = np.isin(versions(stored.ids[places[paired]].tolist()), list(kinds))
    paired = paired[unpaired[paired] | same_kind]
    unsure = bool(kinds) and _any_differs(rows, recipe, stored, paired, places[paired])
    return Matches(places, forgotten & (places == NEW), doubtful, new & ~forgotten & unsure)


def _kinds(
    rows: TableRows, asked: Flags, recipe: IdRecipe, stored: Outcomes
) -> Iterator[tuple[bool, Flags, Flags, IdRecipe]]:
    """Yield whether rows have times, those rows, the grasps that they may fit, and how to compare.

    A copy of a table may have more columns, or fewer. Copies with the same columns come first.
    """
    if asked.any() and len(stored):
        theirs, ours = (np.isnan(_numbers(one, recipe, stored.schema)) for one in (rows, stored))
        blanks = product(np.unique(theirs[asked], axis=0), np.unique(ours, axis=0))
        for a, b in sorted(blanks, key=lambda pair: (pair[0] != pair[1]).sum()):
            for timed in (True, False) if (a <= b).all() or (b <= a).all() else ():
                some = asked & (theirs == a).all(axis=1) & (np.isfinite(rows.time) == timed)
                yield timed, some, (ours == b).all(axis=1), recipe._replace(ignored=a | b)


def _judge_rounding(
    rows: TableRows, recipe: IdRecipe, stored: Outcomes, paired: Ints, places: Ints
) -> tuple[Flags, bool]:
    """Return which pairs no exact time confirms, and whether any pair clearly shows rounding."""
    has_seconds = np.isfinite(rows.time) & (time_steps(rows.time, recipe.no_seconds) < MINUTE)
    time_moved = abs(rows.time[paired] - stored.time[places]) >= 1
    row_numbers, stored_numbers = (_numbers(one, recipe, stored.schema) for one in (rows, stored))
    ratio = half_steps(row_numbers[paired]) / half_steps(stored_numbers[places])
    coarser = (np.maximum(ratio, 1 / ratio) > _FAR_COARSER).any()
    return time_moved | ~has_seconds[paired], bool(time_moved.any() or coarser)


def _any_differs(
    rows: TableRows, recipe: IdRecipe, stored: Outcomes, paired: Ints, places: Ints
) -> bool:
    """Return whether any of these rows differs from its stored grasp in its time or a number."""
    if not len(paired):
        return False
    row_numbers, stored_numbers = (_numbers(one, recipe, stored.schema) for one in (rows, stored))
    differs = abs(row_numbers[paired] - stored_numbers[places]) > 1e-7 * abs(row_numbers[paired])
    return bool((abs(rows.time[paired] - stored.time[places]) > 1e-3).any() or differs.any())


def _places(ids: Iterable[bytes], among: Iterable[bytes]) -> Ints:
    place_of = {one: place for place, one in enumerate(among)}
    return np.array([place_of.get(one, NEW) for one in ids], dtype=int)


def _among(ids: Iterable[bytes], among: Collection[bytes]) -> Flags:
    return np.array([one in among for one in ids], dtype=bool)


def _seen(known: StoreContents) -> set[bytes]:
    return {*known.outcomes.ids.tolist(), *known.forgotten, *known.edited.values()}


def _shared(time: Floats) -> Flags:
    _, group, counts = np.unique(time, return_inverse=True, return_counts=True)
    return np.asarray(counts[group] > 1)


def has_time_of_day(time: Floats) -> Flags:
    """Return which of these times, in seconds, have both a date and a time of day.

    A simulation's time has not, and may come again in the next run.
    """
    return np.asarray(is_date(time) & (time % DAY > 0))


def _pair(
    rows: TableRows,
    stored: Outcomes,
    places: Ints,
    group_of: dict[int, int],
    fits: dict[int, list[int]],
    forgotten: Flags,
    correctable: Flags,
) -> None:
    """Give each unpaired row the first unpaired grasp that it fits and that differs least."""
    theirs = {row: (rows.outcome[row] == 1, plain_label(rows.labels[row])) for row in fits}
    labelled = np.array([plain_label(label) != "" for label in rows.labels]) & ~forgotten
    bare = ~labelled & ~forgotten  # A row with no label fits any grasp, so those rows choose last.
    # Each round has its rows, and how much of the outcome and the label must agree.
    rounds = (labelled, 1), (labelled & correctable, 0), (bare, 1), (bare & correctable, 0)
    for chosen, same in (rows.usable, 2), *rounds:
        taken, waiting = set(places.tolist()), defaultdict[object, deque[int]](deque)
        for place, group in group_of.items():
            if place not in taken:
                result = stored.held[place], plain_label(stored.labels[place])
                waiting[group, result[:same]].append(place)
        for row, groups in fits.items():
            for queue in (waiting[group, theirs[row][:same]] for group in groups):
                if queue and chosen[row] and places[row] == NEW:
                    places[row] = queue.popleft()


def _candidates(
    rows: TableRows,
    asked: Ints,
    timed: bool,
    recipe: IdRecipe,
    known: StoreContents,
    places: Ints,
    among: Flags,
) -> _Candidates:
    """Find the grasps of this batch, `among` some, whose time and numbers the `asked` rows fit."""
    stored = known.outcomes
    times = stored.time if timed else np.full(len(stored), np.nan)
    ours, group_of = _distinct(times, time_steps(times), _numbers(stored, recipe, stored.schema))
    steps, values = time_steps(rows.time, recipe.no_seconds), _numbers(rows, recipe, stored.schema)
    theirs, row_group = _distinct(rows.time[asked], steps[asked], values[asked])
    least = dict.fromkeys(("qx", "qy", "qz", "qw"), _TURN_ERROR)
    least |= dict.fromkeys("xyz", _PLACE_ERROR) if stored.schema.hand else {}
    errors = np.array([0, *(least.get(name, 0) for name in recipe.names)])
    mine, other = near_pairs(ours, theirs, errors)

    close = np.isclose(ours[mine, 0, 1:], theirs[other, 0, 1:], *_SAME).all(axis=1)
    close &= abs(ours[mine, 0, 0] - theirs[other, 0, 0]) < 1
    fits = [defaultdict[int, list[int]](list) for _ in range(2)]
    for group, one, rough in zip(mine.tolist(), other.tolist(), (~close).tolist(), strict=True):
        fits[rough][one].append(group)
    in_order = sorted(zip(row_group.tolist(), asked.tolist(), strict=True))

    near = np.flatnonzero(np.isin(group_of, mine) & among)
    near = near[np.argsort(~np.isin(near, places), kind="stable")]  # Paired ones come first.
    row_of, fitting = dict(in_order), dict(zip(mine.tolist(), other.tolist(), strict=True))
    like = np.array([row_of[fitting[group]] for group in group_of[near].tolist()], dtype=int)
    grasps, clouds = stored.rows(near), [rows.clouds[row] for row in like] if rows.clouds else ()
    own = _of_this_batch(grasps, times[near], recipe, known, clouds)
    # A grasp whose rounded row was imported since is known by the id of that row.
    ids = recipe._replace(values=recipe.values[like]).ids
    own |= _among(ids(grasps.held, rows.time[like], grasps.labels, clouds), _seen(known))
    # These ids cannot be made again from what is stored. Request keys give ids like format 1's,
    # but only an import gives many grasps the same time.
    version = versions(grasps.ids.tolist())
    opaque = (version == BY_CHAIN) & (timed | _shared(stored.time)[near])
    if stored.schema.hand:
        changed = (abs(grasps.values - rows.values[like]) > 0).any(axis=1) | (not rows.clouds)
        opaque |= (version == BY_ROW) & changed
    near = near[own | opaque & (not recipe.batch)]
    by_row = ({row: some[one] for one, row in in_order if one in some} for some in fits)
    return _Candidates(dict(zip(near.tolist(), group_of[near].tolist(), strict=True)), *by_row)


def _numbers(rows: TableRows | Outcomes, recipe: IdRecipe, schema: Schema) -> Floats:
    """Return the columns that count. With a hand, the view stands for the measured opening."""
    values = recipe.pick(schema, rows.values)
    if schema.hand:
        values[:, recipe.names.index("opening")] = list(map(view_key, rows.views))
    return np.where(recipe.ignored, np.nan, values)


def _distinct(time: Floats, steps: Floats, values: Floats) -> tuple[Floats, Ints]:
    """Return the distinct rows for `near_pairs`, by rising time, and each row's place there."""
    points = np.nan_to_num(np.column_stack([time, values]), nan=_MISSING)
    both = np.stack([points, np.column_stack([steps, half_steps(values)])], axis=1)
    distinct, group = np.unique(both, return_inverse=True, axis=0)
    return distinct, group.ravel()


def _of_this_batch(
    grasps: Outcomes,
    time: Floats,
    recipe: IdRecipe,
    known: StoreContents,
    clouds: Sequence[str] = (),
) -> Flags:
    """Return which grasps came from a table like this one, and not live or from another batch.

    Such a grasp, written as a row of this table, would get an id that its store has seen.
    """
    own, seen, held = np.zeros(len(grasps), dtype=bool), _seen(known), grasps.held * 1.0
    for names in known.identities() | {tuple(recipe.names)}:
        recipe = recipe._replace(names=names)
        recipe = recipe._replace(values=recipe.pick(grasps.schema, grasps.values))
        own |= _among(recipe.ids(held, time, grasps.labels, clouds), seen)
        own |= _before_an_edit(recipe, held, time, grasps.labels, clouds, known.edited)
    return own


def _before_an_edit(
    recipe: IdRecipe,
    held: Floats,
    time: Floats,
    labels: Collection[str],
    clouds: Sequence[str],
    ids: Collection[bytes],
) -> Flags:
    """Return which rows have one of these ids, as they are or with their edits undone."""
    spellings = labels, list(map(plain_label, labels)), [""] * len(labels)
    # Without a time of day, a row with the other outcome is more likely to be another attempt.
    outcomes = held, np.where(has_time_of_day(time), 1 - held, held)
    found = np.zeros(len(held), dtype=bool)
    for outcome, names in product(outcomes, spellings) if ids else ():
        found |= _among(recipe.ids(outcome, time, names, clouds), ids)
    return found
