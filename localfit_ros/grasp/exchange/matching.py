"""Finds which incoming grasp attempts a store has already, so that an import adds no duplicates.

Each incoming attempt is matched with at most one stored attempt, called its partner. Matching runs
in rounds, from the strongest evidence to the weakest, so that repeated attempts with equal numbers
get the partners that they resemble most.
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
    """The n grasp attempts of an imported file or of a store, prepared for detecting duplicates.

    Attributes:
        outcomes: The attempts.
        ids: Each attempt's id.
        origins: For each attempt, 16 bytes that identify the table row that it was imported from.
            The bytes are empty for an attempt that was recorded live.
        imported: Which attempts came from a table, with shape (n,).
        time: The time in each attempt's row, in seconds, or NaN if the row had none.
        resolution: The unit to which each time may have been rounded, in seconds.
    """

    def __init__(
        self, outcomes: Outcomes, origins: Mapping[bytes, bytes], no_seconds: Flags | bool = False
    ) -> None:
        """Work out which attempts came from a table, and how precise their times are.

        Args:
            outcomes: The attempts.
            origins: For each imported attempt, by id, 16 bytes that identify its table row.
            no_seconds: Which attempts' times are known to have been written without seconds.
        """
        self.outcomes, self.ids = outcomes, outcomes.ids.tolist()
        self.origins = [origins.get(one, b"") for one in self.ids]
        self.imported = np.array(list(map(bool, self.origins)), dtype=bool)
        untimed = [origin.startswith(UNTIMED) for origin in self.origins]
        self.time = np.where(untimed, np.nan, outcomes.time)
        self.resolution = time_resolution(self.time, no_seconds)

    def numbers(self, rows: Ints) -> RoundedRows:
        """Return the numbers by which the attempts at `rows` are compared to detect duplicates.

        `rows` are indices of attempts. For each, the result has the time, a code for how it was
        imported, and its features, opening and pose. The code stands for the `--batch` name, the
        point cloud and whether the table gave a time. Each number comes with a bound on its
        rounding error.
        """
        schema, values = self.outcomes.schema, self.outcomes.values[rows]
        # In a point cloud store, every value but the pose is computed from the cloud, whose hash is
        # part of the origin's first bytes (`kinds`).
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
    """Which fields an imported attempt must share with a stored one to count as its duplicate.

    Besides having a matching id or matching measurements, the two may need the same outcome, or
    both the same outcome and the same object label. The value is how many of those fields must be
    equal.
    """

    NOTHING = 0
    OUTCOME = 1
    BOTH = 2


class Pairing:
    """Matches each incoming grasp attempt with the stored attempt that it duplicates, if any.

    Attributes:
        partners: The id of the matching stored attempt, by the incoming attempt's row index.
        doubtful: The incoming rows that match only after rounding, and so may be separate attempts.
        maybe_forgotten: Whether an unmatched row may be a rounded copy of a deleted attempt.
    """

    def __init__(
        self,
        source: Attempts,
        known: Attempts,
        bare_ids: Mapping[bytes, bytes],
        earlier_ids: Iterable[Sequence[bytes]],
        is_table: bool,
    ) -> None:
        """Match incoming attempts with stored ones, by id and then by time and measurements.

        Args:
            source: The incoming attempts.
            known: The stored attempts, followed by deleted ones whose rows the store still keeps.
            bare_ids: The ids of deleted attempts whose rows were not kept. Each maps to the 16
                bytes that identify its table row, or to empty bytes.
            earlier_ids: Guesses at the ids that the incoming rows had before an edit. Each guess is
                a list with one id per row.
            is_table: Whether the source is a table, in which any outcome may be a correction. If
                the source is a store, an attempt with a different outcome counts as a correction
                only if it has a time of day.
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
        """Match each unmatched row of an import with the first unmatched stored attempt like it.

        The matches are added to `partners`.

        Args:
            wanted: For each incoming row to try, the numbers of the groups that it may match.
            groups: Each stored attempt's group number, by id. A group is a set of stored attempts
                with identical times and measurements.
            agree: Whether the outcome, or the outcome and the label, must be equal too.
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
        """Match each unmatched incoming row with the stored attempt whose id is `ids[row]`.

        The stored attempt must be unmatched too. `agree` says whether the outcome, or the outcome
        and the label, must also be equal. The matches are added to `partners`.
        """
        for row, one in enumerate(ids):
            free = one in self._unpaired and row not in self.partners
            if free and self._unpaired[one][:agree] == self._results[row][:agree]:
                self.partners[row] = one
                del self._unpaired[one]

    def _pair_despite_edits(self, wanted: dict[int, list[int]], groups: dict[bytes, int]) -> None:
        """Match incoming rows with stored attempts that differ from them only in label or outcome.

        Rows with the same outcome are matched first. A different outcome is then accepted for rows
        that may be corrections: those from a table, and those with a time of day.

        Args:
            wanted: For each incoming row to try, the numbers of the groups that it may match.
            groups: Each stored attempt's group number, by id. A group is a set of stored attempts
                with identical times and measurements.
        """
        self._pair(wanted, groups, _Agree.OUTCOME)
        correctable = {row: options for row, options in wanted.items() if self._correctable[row]}
        self._pair(correctable, groups, _Agree.NOTHING)

    def _pair_rounded(
        self, wanted: dict[int, list[int]], groups: dict[bytes, int], most_pairs: int
    ) -> list[int]:
        """Match incoming rows with stored attempts whose numbers differ only by rounding.

        A match is doubtful unless both have the same time, to the second. Doubtful matches are kept
        only if the incoming file seems to have been rounded: a time has moved, a number has lost
        several digits, or at least half of the remaining possible matches were found. Otherwise
        they are taken for coincidences and undone.

        Args:
            wanted: For each incoming row to try, the numbers of the groups that it may match.
            groups: Each stored attempt's group number, by id. A group is a set of stored attempts
                with identical times and measurements.
            most_pairs: The largest possible total number of matches, including earlier ones.

        Returns:
            The indices of the incoming rows that keep a doubtful match.
        """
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
        """Find the stored attempts whose time and values resemble each unmatched incoming row's.

        Unmatched stored attempts with identical times and values are first put into numbered
        groups.

        Returns:
            Three mappings. The first gives each stored attempt's group number, by id. The second
            gives, for each incoming row, the groups whose time and values equal the row's. The
            third gives the groups that equal the row only after rounding. The last two list the
            rows in order of time.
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
        """Return the indices of the unmatched incoming attempts, and of the unmatched stored ones.

        Only attempts that were imported from a CSV file are included, because attempts that the
        node recorded are matched by id alone.
        """
        rows = np.setdiff1d(np.flatnonzero(self._source.imported), list(self.partners))
        unpaired = np.array([one in self._unpaired for one in self._known.ids], dtype=bool)
        return rows, np.flatnonzero(unpaired & self._known.imported)

    def _compare(self, paired: Iterable[int]) -> tuple[Ints, RoundedRows, RoundedRows]:
        """Collect the times and values of matched incoming rows and of their stored counterparts.

        Args:
            paired: The indices of incoming rows that have a match. A row is left out if its match
                is a deleted attempt of which only the id remains.

        Returns:
            The remaining row indices, those rows' numbers, and the stored attempts' numbers.
        """
        place_of = {one: place for place, one in enumerate(self._known.ids)}
        rows = np.array([row for row in sorted(paired) if self.partners[row] in place_of], int)
        places = np.array([place_of[self.partners[row]] for row in rows], dtype=int)
        return rows, self._source.numbers(rows), self._known.numbers(places)

    def _source_is_rounded(self) -> bool:
        """Return whether the incoming rows seem to be rounded differently from the stored attempts.

        This is true if a matched row's time or values differ from the stored attempt's by enough to
        change the row's id, which is a hash of those numbers.
        """
        renamed = (row for row, one in self.partners.items() if one != self._source.ids[row])
        _, theirs, ours = self._compare(renamed)
        gap: Floats = abs(theirs.values - ours.values)
        return bool((gap[:, 0] > 1e-3).any() or (gap > 1e-7 * abs(ours.values))[:, 2:].any())


def _results(outcomes: Outcomes) -> list[tuple[object, ...]]:
    return list(zip(outcomes.held.tolist(), map(plain_label, outcomes.labels), strict=True))
