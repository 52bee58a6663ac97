"""Pairing the attempts of a table, an export or another store with those that a store knows.

Each attempt gets at most one partner. The pairing runs in rounds, from the strongest evidence to
the weakest, so that repeated attempts with equal numbers find the partners that they resemble most.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.grasp.exchange import constants
from localfit_ros.grasp.exchange.identity import KIND_BYTES, UNTIMED, is_hash
from localfit_ros.grasp.exchange.rounding import (
    MINUTE,
    RoundedRows,
    pairs_within_rounding,
    rounding_error,
    time_resolution,
)
from localfit_ros.grasp.outcomes import Outcomes, has_time_of_day, plain_label
from localfit_ros.grasp.store.format import BY_CHAIN, id_version
from localfit_ros.learn.rotations import POSE_PART, QUATERNION, TRANSLATION


class Attempts:
    """One side of a pairing: n stored or forgotten attempts, and what is known of their rows.

    Attributes:
        outcomes: The attempts.
        ids: Their ids.
        origins: Each attempt's origin. It is empty for one that was recorded live.
        imported: Which attempts have an origin, with shape (n,).
        time: The time in each attempt's row, in seconds, or NaN if the row had none.
        resolution: The unit to which each time may have been rounded, in seconds.
    """

    def __init__(
        self, outcomes: Outcomes, origins: Mapping[bytes, bytes], no_seconds: Flags | bool = False
    ) -> None:
        """Look up each outcome's origin by its id. `no_seconds` is as for `time_resolution`."""
        self.outcomes, self.ids = outcomes, outcomes.ids.tolist()
        self.origins = [origins.get(one, b"") for one in self.ids]
        self.imported = np.array(list(map(bool, self.origins)), dtype=bool)
        untimed = [origin.startswith(UNTIMED) for origin in self.origins]
        self.time = np.where(untimed, np.nan, outcomes.time)
        self.resolution = time_resolution(self.time, no_seconds)

    def numbers(self, rows: Ints) -> RoundedRows:
        """Return what must agree between two versions of these rows: time, kind and values."""
        schema, values = self.outcomes.schema, self.outcomes.values[rows]
        # With a hand, every value but the pose is measured on the cloud, which the kind stands for.
        values = values[:, POSE_PART] if schema.hand else values
        errors = rounding_error(values)
        if schema.has_pose:
            errors[:, QUATERNION] = errors[:, QUATERNION].clip(min=constants.QUATERNION_ERROR)
        if schema.hand:
            errors[:, TRANSLATION] = errors[:, TRANSLATION].clip(min=constants.POSITION_ERROR)
        kinds = [int.from_bytes(self.origins[row][:KIND_BYTES], "big") for row in rows]
        return RoundedRows(
            np.column_stack([self.time[rows], kinds, values]),
            np.column_stack([self.resolution[rows], np.full(len(rows), 0.5), errors]),
        )


class _Agree(IntEnum):
    """How much of (outcome, label) must be equal in one round of a pairing."""

    NOTHING = 0
    OUTCOME = 1
    BOTH = 2


class Pairing:
    """Finds the partner in a store of each attempt from a source.

    Attributes:
        partners: For each row of the source that has a partner, that partner's id.
        doubtful: Rows that may be their partner after rounding, or another attempt much like it.
        maybe_forgotten: Whether a row with no partner may be a rounded version of a forgotten one.
    """

    def __init__(
        self,
        source: Attempts,
        known: Attempts,
        bare_ids: Mapping[bytes, bytes],
        earlier_ids: Iterable[Sequence[bytes]],
        is_table: bool,
    ) -> None:
        """Pair the attempts.

        Args:
            source: The attempts that are offered.
            known: The store's attempts, followed by the forgotten ones that have a tombstone.
            bare_ids: The forgotten ids that have no tombstone, with their origins if they have any.
            earlier_ids: Lists with an id that each row of the source may once have had.
            is_table: Whether the source is a table, in which any outcome may be a correction. In
                two stores, rows with different outcomes and no time of day are two attempts.
        """
        self.partners: dict[int, bytes] = {}
        self._source, self._known, self._results = source, known, _results(source.outcomes)
        self._unpaired = dict(zip(known.ids, _results(known.outcomes), strict=True))
        self._unpaired |= dict.fromkeys(bare_ids, ())
        self._correctable = is_table | has_time_of_day(source.time)
        origins = {**dict(zip(known.ids, known.origins, strict=True)), **bare_ids}

        # Unchanged rows go first, by their id and then by their numbers.
        self._pair_by_id(source.ids, _Agree.BOTH)
        groups, equal, rounded = self._similar_rows()
        most_pairs = len(self.partners) + min(map(len, self._unpaired_imports()))
        self._pair(equal, groups, _Agree.BOTH)

        # Edited rows follow: by id, by the id at their last import, and by their numbers.
        self._pair_by_id(source.ids, _Agree.NOTHING)
        by_last_id = {origins[one][KIND_BYTES:]: one for one in self._unpaired if origins[one]}
        last_ids = [by_last_id.get(origin[KIND_BYTES:], b"") for origin in source.origins]
        self._pair_by_id(last_ids, _Agree.NOTHING)
        self._pair_despite_edits(equal, groups)
        self.doubtful = self._pair_rounded(rounded, groups, most_pairs)

        # Last come the grasps of which the store has only a hash of the row as it once was.
        hashes = {one for one in self._unpaired if one in bare_ids or id_version(one) == BY_CHAIN}
        hashes = {one for one in hashes if origins[one] or is_hash(one)}
        for ids in earlier_ids if hashes and len(self.partners) < len(source.ids) else ():
            self._pair_by_id(ids, _Agree.NOTHING)
        missing = hashes.intersection(self._unpaired, bare_ids)
        self.maybe_forgotten = bool(missing) and self._source_is_rounded()

    def _pair(
        self,
        wanted: dict[int, list[int]],
        groups: dict[bytes, int],
        agree: _Agree,
    ) -> None:
        """Give each unpaired row the first unpaired grasp in one of the groups that it fits.

        Args:
            wanted: For some rows of the source, the groups of grasps that their numbers fit.
            groups: The group of each of the store's unpaired grasps, by id.
            agree: What else must be equal.
        """
        wanted = {row: options for row, options in wanted.items() if row not in self.partners}
        waiting = defaultdict[Hashable, deque[bytes]](deque)
        for one in filter(self._unpaired.__contains__, groups if wanted else ()):
            waiting[groups[one], self._unpaired[one][:agree]].append(one)
        for row, options in wanted.items():
            queues = (waiting.get((group, self._results[row][:agree])) for group in options)
            if queue := next(filter(None, queues), None):
                self.partners[row] = queue.popleft()
                del self._unpaired[self.partners[row]]

    def _pair_by_id(self, ids: Sequence[bytes], agree: _Agree) -> None:
        """Give each unpaired row the grasp that has its entry in `ids`, if that is unpaired too."""
        for row, one in enumerate(ids):
            free = one in self._unpaired and row not in self.partners
            if free and self._unpaired[one][:agree] == self._results[row][:agree]:
                self.partners[row] = one
                del self._unpaired[one]

    def _pair_despite_edits(self, wanted: dict[int, list[int]], groups: dict[bytes, int]) -> None:
        """Pair rows whose label has changed, and then those whose outcome may be a correction."""
        self._pair(wanted, groups, _Agree.OUTCOME)
        correctable = {row: options for row, options in wanted.items() if self._correctable[row]}
        self._pair(correctable, groups, _Agree.NOTHING)

    def _pair_rounded(
        self, wanted: dict[int, list[int]], groups: dict[bytes, int], most_pairs: int
    ) -> list[int]:
        """Pair rows that agree only after rounding. Return those that no exact time confirms."""
        before = set(self.partners)
        self._pair(wanted, groups, _Agree.BOTH)
        self._pair_despite_edits(wanted, groups)
        rows, theirs, ours = self._compare(self.partners.keys() - before)
        time_moved = abs(theirs.values[:, 0] - ours.values[:, 0]) >= 1
        exact_time = np.isfinite(theirs.values[:, 0]) & (theirs.errors[:, 0] < MINUTE)
        doubtful: list[int] = rows[time_moved | ~exact_time].tolist()
        ratio = rounding_error(theirs.values[:, 2:]) / rounding_error(ours.values[:, 2:])
        ratio = ratio[np.isfinite(theirs.values + ours.values)[:, 2:]]
        lost_digits = (np.maximum(ratio, 1 / ratio) > constants.CLEARLY_ROUNDED).any()
        if time_moved.any() or lost_digits or 2 * len(rows) >= most_pairs - len(before):
            return doubtful
        for row in doubtful:  # A few short numbers in a long table resemble stored ones by chance.
            del self.partners[row]
        return []

    def _similar_rows(self) -> tuple[dict[bytes, int], dict[int, list[int]], dict[int, list[int]]]:
        """Group the unpaired grasps by their numbers, and find the groups that each row fits.

        Returns:
            Each grasp's group, by id; for each row, the groups whose numbers equal its own; and for
            each row, the groups that agree with it only after rounding. Rows are in order of time.
        """
        rows, places = self._unpaired_imports()
        if not (len(rows) and len(places)):
            return {}, {}, {}
        ours, our_groups = self._known.numbers(places).distinct()
        theirs, their_groups = self._source.numbers(rows).distinct()
        first, second = pairs_within_rounding(ours, theirs)
        # Close numbers count as equal, since a spreadsheet's default formats lose the last digits.
        one, other = ours.values[first], theirs.values[second]
        unequal = ~(np.isclose(one, other) | np.isnan(one + other))
        differs = (abs(one - other)[:, 0] >= 1) | unequal[:, 1:].any(axis=1)
        fits = defaultdict[tuple[int, bool], list[int]](list)
        for our, their, rounded in zip(first.tolist(), second.tolist(), differs, strict=True):
            fits[their, bool(rounded)].append(our)
        in_order = sorted(zip(their_groups.tolist(), rows.tolist(), strict=True))
        return (
            dict(zip(self._known.outcomes.ids[places].tolist(), our_groups.tolist(), strict=True)),
            {row: fits[group, False] for group, row in in_order},
            {row: fits[group, True] for group, row in in_order},
        )

    def _unpaired_imports(self) -> tuple[Ints, Ints]:
        """Return the indices, in the source and in the store, of imported rows with no partner."""
        rows = np.setdiff1d(np.flatnonzero(self._source.imported), list(self.partners))
        unpaired = np.array([one in self._unpaired for one in self._known.ids], dtype=bool)
        return rows, np.flatnonzero(unpaired & self._known.imported)

    def _compare(self, paired: Iterable[int]) -> tuple[Ints, RoundedRows, RoundedRows]:
        """Return those of some paired rows whose partner has numbers, and the numbers of both."""
        place_of = {one: place for place, one in enumerate(self._known.ids)}
        rows = np.array([row for row in sorted(paired) if self.partners[row] in place_of], int)
        places = np.array([place_of[self.partners[row]] for row in rows], dtype=int)
        return rows, self._source.numbers(rows), self._known.numbers(places)

    def _source_is_rounded(self) -> bool:
        """Return whether any row differs from its partner by enough to change its hash."""
        renamed = (row for row, one in self.partners.items() if one != self._source.ids[row])
        _, theirs, ours = self._compare(renamed)
        gap: Floats = abs(theirs.values - ours.values)
        return bool((gap[:, 0] > 1e-3).any() or (gap > 1e-7 * abs(ours.values))[:, 2:].any())


def _results(outcomes: Outcomes) -> list[tuple[object, ...]]:
    return list(zip(outcomes.held.tolist(), map(plain_label, outcomes.labels), strict=True))
