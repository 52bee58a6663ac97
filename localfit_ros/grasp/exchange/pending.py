"""The changes that an import or a merge will make, worked out before anything is written."""

import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.identity import identity_columns, infer_origins
from localfit_ros.grasp.exchange.matching import Attempts, Pairing
from localfit_ros.grasp.exchange.rounding import MINUTE
from localfit_ros.grasp.exchange.sources import Source
from localfit_ros.grasp.outcomes import ID, Outcomes, has_time_of_day, plain_label
from localfit_ros.grasp.store import write_changes
from localfit_ros.grasp.store.format import StoreContents, pack_tombstones


class PendingImport:
    """Stages an import or a merge in memory, so that `write` can apply it in one transaction.

    Attributes:
        contents: The grasp store's contents with the changes so far. Its outcomes include the
            deleted attempts whose rows the store still keeps.
        notes: Warnings and counts for the user about the files that have been added so far.
    """

    def __init__(self, stored: StoreContents, batch: str, update: bool) -> None:
        """Start staging an import, on a copy of the destination store's contents.

        Args:
            stored: The destination store's present contents.
            batch: The name that was given with `--batch`.
            update: Whether incoming data may replace stored outcomes and labels, and delete
                attempts.
        """
        self.contents = stored.with_tombstones()
        self.notes: list[str] = []
        self._stored, self._update = stored, update
        self._live = set(stored.outcomes.ids.tolist())
        self._changed: set[bytes] = set()
        names = identity_columns(stored)
        self._inferred = infer_origins(self.contents.outcomes, stored.origins, names, batch)

    def add(self, source: Source) -> None:
        """Stage the changes from one table or store: new attempts, corrections and deletions.

        Attempts that the destination has already are not added again. Nothing is written yet.

        Raises:
            InputError: It is unclear whether some of the incoming attempts are stored already.
        """
        known, forgotten, entries, origins, _ = self.contents
        offered, known_ids = source.attempts, set(known.ids.tolist())
        dropped = source.store.forgotten if source.store else set()
        # An id that the source has forgotten is not that of any attempt that it still has.
        unrelated = dropped.difference(offered.ids)
        candidates = Attempts(known.rows(~known.has_id(unrelated)), self._inferred | origins)
        bare_ids = {one: origins.get(one, b"") for one in forgotten - known_ids - unrelated}
        pairing = Pairing(offered, candidates, bare_ids, source.earlier_ids, not source.store)
        wanted = [row for row, one in enumerate(offered.ids) if one not in dropped]
        self._refuse_to_guess(source, pairing, wanted)
        paired = {row: pairing.partners[row] for row in wanted if row in pairing.partners}
        self._note_matches(source, paired)
        self._amend(source, paired)

        # A new row cannot keep its id if a grasp got that id before its own row was edited.
        taken = known_ids.union(pairing.partners.values())
        ids = [
            pairing.partners.get(row) or (uuid.uuid4().bytes if one in taken else one)
            for row, one in enumerate(offered.ids)
        ]
        renamed = replace(offered.outcomes, ids=np.frombuffer(b"".join(ids), ID))
        new = renamed.rows(~renamed.has_id(known_ids))
        self._changed.update(new.ids.tolist())
        self.contents = self.contents._replace(outcomes=Outcomes.joined([known, new]))
        found = {one: origin for one, origin in zip(ids, offered.origins, strict=True) if origin}
        if source.store is None:
            origins |= found
            return
        found |= {one: origin for one, origin in source.store.origins.items() if one in unrelated}
        origins |= found | origins
        if known_ids <= forgotten:  # An empty store copies all metadata but its own `identity`.
            entries |= source.store.entries | {k: v for k, v in entries.items() if k == "identity"}
        buried = (ids[row] for row, one in enumerate(offered.ids) if one in dropped)
        self._forget(source.name, unrelated.union(buried))

    def write(self, path: Path) -> Outcomes:
        """Write the staged changes to the store at `path` atomically, and return added attempts."""
        outcomes, forgotten, entries, origins, _ = self.contents
        changed = outcomes.rows(outcomes.has_id(self._changed | forgotten & self._live))
        gone = changed.has_id(forgotten)
        origins = {k: v for k, v in self._inferred.items() if k in self._changed} | origins
        changes = StoreContents(
            changed.rows(~gone),
            forgotten - self._stored.forgotten,
            dict(entries.items() - self._stored.entries.items()),
            dict(sorted(origins.items() - self._stored.origins.items())),
            pack_tombstones(changed.rows(gone), origins),
        )
        write_changes(path, changes)
        return changed.rows(~gone & ~changed.has_id(self._live))

    def _refuse_to_guess(self, source: Source, pairing: Pairing, wanted: list[int]) -> None:
        new = [
            row for row in wanted if row not in pairing.partners and source.attempts.imported[row]
        ]
        if new and pairing.maybe_forgotten:
            raise InputError(
                f"{_where(source, new[0])} may be a forgotten grasp. The store cannot tell, "
                f"because it has other rows of {source.name} with more or fewer digits in their "
                f"times or numbers. {len(new)} rows are forgotten or new. Import the new ones from "
                "a table of their own; from a store, use its export without the column 'rows'. "
                f"Then delete or forget the others in {source.name}, and run this command again."
            )
        if pairing.doubtful and not self._update:
            raise InputError(
                f"{_where(source, pairing.doubtful[0])} may be a stored grasp with a rounded time, "
                f"rounded numbers or an edit. {len(pairing.doubtful)} rows are in doubt. If they "
                "are the same attempts, add --update. If they are other attempts, import them from "
                "a table or an export with --batch and a new name."
            )

    def _note_matches(self, source: Source, partners: dict[int, bytes]) -> None:
        if count := len(self.contents.forgotten.intersection(partners.values())):
            self.notes.append(f"Left out {count} grasps that have been forgotten.")
        offered = source.attempts
        inexact = offered.imported & (
            (offered.resolution >= MINUTE) | ~has_time_of_day(offered.time)
        )
        if count := inexact[list(partners)].sum():
            self.notes.append(
                f"{source.name}: took {count} rows for grasps that the store has or has forgotten, "
                "because they have no exact date and time and equal those. If they are new "
                "attempts, give them times with seconds, or import their table with --batch and a "
                "name of its own."
            )

    def _amend(self, source: Source, ids: dict[int, bytes]) -> None:
        """Copy labels and outcomes from incoming rows to the stored attempts that they match.

        A stored attempt with no label always gets the incoming one, and a blank incoming label
        erases nothing. The store's copy of a deleted attempt is also updated freely, if the
        incoming row has a time of day.

        Any other change needs `--update`. Without that option, a conflict raises InputError if the
        source is a table, and adds a warning if the source is another store.

        Args:
            source: The table or store that is being imported.
            ids: The id of the matching stored attempt, by the incoming row's index.
        """
        known, offered, forgotten = self.contents.outcomes, source.attempts, self.contents.forgotten
        place_of = {one: place for place, one in enumerate(known.ids.tolist())}
        updated = refused = 0
        for row, one in filter(lambda pair: pair[1] in place_of, ids.items()):
            place = place_of[one]
            old = bool(known.held[place]), plain_label(known.labels[place])
            held, label = bool(offered.outcomes.held[row]), offered.outcomes.labels[row]
            label = label if plain_label(label) else known.labels[place]
            new = held, plain_label(label)
            if new == old:
                continue
            follows = one in forgotten and has_time_of_day(offered.time[row])
            if self._update or follows or old == (held, ""):
                known.held[place], known.labels[place] = held, label
                self._changed.add(one)
                updated += one not in forgotten
            elif source.store is None:
                gone = ", which it has forgotten" * (one in forgotten)
                raise InputError(
                    f"{_where(source, row)} has an attempt as {_described(*new)}, and the store "
                    f"has it as {_described(*old)}{gone}. "
                    "If the table corrects the store, add --update. If its rows are other "
                    "attempts, import it with --batch and a new name."
                )
            else:
                refused += one not in forgotten
        if updated:
            self.notes.append(f"{source.name}: updated the label or outcome of {updated} grasps.")
        if refused:
            self.notes.append(
                f"{source.name} has another outcome or label for {refused} grasps, and the store "
                f"keeps its own. If {source.name} has the corrections, add --update."
            )

    def _forget(self, source: str, ids: set[bytes]) -> None:
        """Stage the deletion of the attempts `ids`, which the incoming store `source` has deleted.

        Attempts that the destination had before this import are deleted only with `--update`. A
        note tells the user how many of those there are.
        """
        if count := len(ids & self._live - self.contents.forgotten):
            done = "Forgot them." if self._update else "To forget them here too, add --update."
            self.notes.append(f"{source} has forgotten {count} of the store's grasps. {done}")
        self.contents.forgotten.update(ids if self._update else ids - self._live)


def _where(source: Source, row: int) -> str:
    if source.lines is None:
        return f"The grasp {uuid.UUID(bytes=source.attempts.ids[row])} of {source.name}"
    return f"{source.name} line {source.lines[row]}"


def _described(held: bool, label: str) -> str:
    return ("a hold" if held else "a slip") + (f" of {label!r}" if label else "")
