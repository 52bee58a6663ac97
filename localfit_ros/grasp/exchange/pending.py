"""What an import will do to a store, worked out before anything is written."""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from localfit_ros.arrays import Flags, Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.backup import read_backup
from localfit_ros.grasp.exchange.identity import IdRecipe, format1_ids, versions
from localfit_ros.grasp.exchange.matching import (
    NEW,
    Matches,
    has_time_of_day,
    match_grasps,
    match_table,
)
from localfit_ros.grasp.exchange.rounding import MINUTE, time_steps
from localfit_ros.grasp.exchange.tables import TableRows, exported_names, named_values
from localfit_ros.grasp.labels import plain_label
from localfit_ros.grasp.outcomes import Outcomes, id_bytes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import BY_ROW, StoreContents
from localfit_ros.logs import Table

_NO_SECONDS = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d?:\d\d([Z+-].*)?)?|.*\d[eE]\+?\d+")


class PendingImport:
    """A store's contents as they will be once some tables or stores have been added."""

    def __init__(self, known: StoreContents, batch: str, update: bool, now: float) -> None:
        """Start from a copy of a store's contents.

        Args:
            known: What the store has now.
            batch: A name for the attempts. Equal rows in different batches are different attempts.
            update: Whether a row may replace the outcome or label that is stored for its attempt.
            now: The earliest time to give a row that has none, from `GraspStore.now`.
        """
        self.contents = known.with_tombstones()  # So some of its outcomes are forgotten.
        self.amended: list[int] = []  # Places among the outcomes.
        self.notes: list[str] = []
        self._batch, self._update, self._now = batch, update, now

    def add_table(self, table: Table, rows: TableRows) -> None:
        """Take in a table of attempts.

        Args:
            table: The table.
            rows: Its rows, with values in the store's schema.
        """
        stored, gone, entries, edited, _ = self.contents
        names = json.loads(entries.setdefault("identity", self._identity()))
        times = table.text("time") if table.has("time") else [""] * len(table)
        no_seconds = np.array([bool(_NO_SECONDS.fullmatch(cell)) for cell in times])
        recipe = IdRecipe(names, named_values(table, names), self._batch, no_seconds)
        row_ids = recipe.ids(rows.outcome, rows.time, rows.labels, rows.clouds)
        chains = [] if self._batch else format1_ids(table, rows, self.contents)
        found = match_table(rows, [row_ids, *chains], recipe, self.contents)
        places, forgotten = self._accept(found, rows, table.source, _lines(table))
        stored_ids = stored.ids.tolist()
        # They stay out even after another edit.
        gone |= set(compress(row_ids, forgotten)).difference(stored_ids)
        labels, conflicts = self._amend(table.source, rows, places)
        if conflicts:
            row, place = conflicts[0], places[conflicts[0]]
            theirs = _described(rows.outcome[row], labels[row])
            ours = _described(stored.held[place], stored.labels[place])
            ours += ", which it has forgotten" * (stored_ids[place] in gone)
            raise InputError(
                f"{_lines(table)(row)} has an attempt as {theirs}, and the store has it as {ours}. "
                "If the table corrects the store, add --update. If its rows are other attempts, "
                "import it with --batch and a new name."
            )
        if labels != rows.labels:
            row_ids = recipe.ids(rows.outcome, rows.time, labels, rows.clouds)
        inexact = no_seconds | ~has_time_of_day(rows.time)
        self._note_inexact(table.source, inexact & (places != NEW))

        # A new row cannot have its own id if a grasp got that id before its row was edited.
        new = rows.usable & (places == NEW) & ~forgotten
        taken = set(stored_ids)
        ids = [
            stored_ids[place] if place != NEW else uuid.uuid4().bytes if one in taken else one
            for one, place in zip(row_ids, places, strict=True)
        ]
        pairs = compress(zip(ids, row_ids, strict=True), (places != NEW) | new)
        edited |= {one: row_id for one, row_id in pairs if edited.get(one, one) != row_id}
        part = rows._replace(usable=new).outcomes(stored.schema, ids, self._now)
        # Times that are not dates count in the order in which they are stored.
        self._append(part.rows(np.argsort(part.time, kind="stable")))

    def add_export(self, table: Table, schema: Schema, rows: TableRows) -> None:
        """Take in an export's grasps and forgotten ids, and in an empty store its settings.

        Args:
            table: The export.
            schema: The export's own schema.
            rows: Its rows, with values in the store's schema.
        """
        # A row that someone has typed in has no id, so it gets a hash like any table's row.
        names = exported_names(schema)
        recipe = IdRecipe(names, named_values(table, names), self._batch)
        hashes = recipe.ids(rows.outcome, rows.time, rows.labels, ())
        given = zip(table.text("id"), hashes, strict=True)
        ids = [id_bytes(text) if text else one for text, one in given]
        outcomes = rows.outcomes(self.contents.outcomes.schema, ids, self._now)
        self.notes += rows.notes
        self.add_stores([(table.source, read_backup(table, outcomes))])

    def add_stores(self, sources: Sequence[tuple[str, StoreContents]]) -> None:
        """Take in other stores' grasps and forgotten ids, and in an empty store their settings.

        Args:
            sources: Each store's name, and its contents in this store's schema. Where they
                disagree, the first one decides, or with `update` the last.
        """
        stored, gone, entries, edited, _ = self.contents
        stored_ids = stored.ids.tolist()
        live = set(stored_ids) - gone
        identities = self.contents.identities().union(*(one.identities() for _, one in sources))
        sources = [(source, theirs.with_tombstones()) for source, theirs in sources]
        for _, theirs in reversed(sources):
            entries |= {} if live else theirs.entries
            gone |= (bare := theirs.bare_ids().difference(stored_ids))
            edited |= {one: theirs.edited[one] for one in bare & theirs.edited.keys()} | edited
        if identities != self.contents.identities():
            entries["identities"] = json.dumps(sorted(identities))
        for source, theirs in sources:
            bare = theirs.bare_ids()
            dropped = theirs.with_row_ids(bare) - {*theirs.row_ids(theirs.outcomes.ids.tolist())}
            lost = {one for one in live if one in bare or edited.get(one, one) in dropped}
            lost |= self._add_store(source, theirs)
            if held := lost & live - gone:
                done = "Forgot them." if self._update else "To forget them here too, add --update."
                self.notes.append(
                    f"{source} has forgotten {len(held)} of the store's grasps. {done}"
                )
            gone |= lost if self._update else lost - live

    def _add_store(self, source: str, theirs: StoreContents) -> set[bytes]:
        """Return the ids, in this store, of the grasps for which the other has a tombstone."""
        stored, gone, _, edited, _ = self.contents
        grasps, names = theirs.outcomes, json.loads(self._identity())
        usable, ids = np.ones(len(grasps), dtype=bool), grasps.ids.tolist()
        held, labels, views = grasps.held * 1.0, grasps.labels.tolist(), grasps.views.tolist()
        rows = TableRows(held, grasps.time, labels, grasps.values, usable, [], views)
        recipe = IdRecipe(names, grasps.values, self._batch)
        recipe = recipe._replace(values=recipe.pick(grasps.schema, grasps.values))
        found = match_grasps(rows, theirs, recipe, self.contents)
        buried = np.array([one in theirs.forgotten for one in ids], dtype=bool)
        rows = rows._replace(usable=~buried)
        _, forgotten = self._accept(
            found, rows, source, lambda row: f"The grasp {uuid.UUID(bytes=ids[row])} of {source}"
        )
        gone.update(compress(ids, forgotten))
        stored_ids, places = stored.ids.tolist(), found.places
        own = [one if at == NEW else stored_ids[at] for one, at in zip(ids, places, strict=True)]
        paired = np.flatnonzero((places != NEW) & (versions(ids) == BY_ROW))
        time = rows.time[paired]  # A row with no time got that of each store's own import.
        inexact = (time != stored.time[places[paired]]) | (time_steps(time) >= MINUTE)
        self._note_inexact(source, inexact | ~has_time_of_day(time))
        conflicts = self._amend(source, rows, places)[1]
        if conflicts := [row for row in conflicts if not (buried[row] or own[row] in gone)]:
            self.notes.append(
                f"{source} has another outcome or label for {len(conflicts)} grasps, and the store "
                f"keeps its own. If {source} has the corrections, add --update."
            )
        for one, row_id in zip(own, theirs.row_ids(ids), strict=True):
            if one != row_id:
                edited[one] = row_id if self._update else edited.get(one, row_id)
        self._append(grasps.rows((places == NEW) & ~forgotten))
        return set(compress(own, buried))

    def _note_inexact(self, source: str, matched: Flags) -> None:
        if count := matched.sum():
            self.notes.append(
                f"{source}: took {count} rows for grasps that the store has or has forgotten, as "
                "they have no exact date and time and equal those. If they are new attempts, give "
                "them times with seconds, or import their table with --batch and a name of its own."
            )

    def _identity(self) -> str:
        """The columns that count stay the first import's, so a new feature makes no row new."""
        schema = self.contents.outcomes.schema
        columns = sorted((Schema() if schema.hand else schema).columns)
        return self.contents.entries.get("identity", json.dumps(columns))

    def _append(self, new: Outcomes) -> None:
        outcomes = Outcomes.joined([self.contents.outcomes, new])
        self.contents = self.contents._replace(outcomes=outcomes)

    def _accept(
        self, found: Matches, rows: TableRows, source: str, where: Callable[[int], str]
    ) -> tuple[Ints, Flags]:
        """Return each usable row's place and whether it is forgotten, or refuse to guess."""
        if (unsure := found.maybe_forgotten & rows.usable).any():
            raise InputError(
                f"{where(int(unsure.argmax()))} may be a forgotten grasp. The store cannot tell, "
                f"because it has other rows of {source} with more or fewer digits in their times "
                f"or numbers. {unsure.sum()} rows are forgotten or new. Import the new ones from a "
                "table of their own; from a store, use its export without the column 'rows'. Then "
                f"delete or forget the others in {source}, and run this command again."
            )
        if found.doubtful.any() and not self._update:
            raise InputError(
                f"{where(int(found.doubtful.argmax()))} may be a stored grasp with a rounded time, "
                f"rounded numbers or an edit. {found.doubtful.sum()} rows are in doubt. If they "
                "are the same attempts, add --update. If they are other attempts, import them from "
                "a table or an export with --batch and a new name."
            )
        self.notes += rows.notes
        places, forgotten = np.where(rows.usable, found.places, NEW), found.forgotten & rows.usable
        paired = self.contents.outcomes.ids[places[places != NEW]].tolist()
        if count := forgotten.sum() + len(self.contents.forgotten.intersection(paired)):
            self.notes.append(f"Left out {count} grasps that have been forgotten.")
        return places, forgotten

    def _amend(self, source: str, rows: TableRows, places: Ints) -> tuple[list[str], list[int]]:
        """Give stored grasps the labels that they lack, and with `update` any other change.

        Returns the rows' labels, and the rows whose changes were not made. A blank label erases
        nothing, and becomes that of its grasp. A tombstone follows any row with a time of day.
        """
        stored, labels, changed, conflicts = self.contents.outcomes, list(rows.labels), 0, []
        for row in np.flatnonzero(places != NEW).tolist():
            place, held = places[row], bool(rows.outcome[row])
            labels[row] = labels[row] if plain_label(labels[row]) else stored.labels[place]
            old = bool(stored.held[place]), plain_label(stored.labels[place])
            new = held, plain_label(labels[row])
            gone = stored.ids[place].tobytes() in self.contents.forgotten
            free = self._update or (gone and has_time_of_day(rows.time[row]))
            if not free and old not in (new, (held, "")):
                conflicts.append(row)
            elif (held, labels[row]) != (stored.held[place], stored.labels[place]):
                stored.held[place], stored.labels[place] = held, labels[row]
                self.amended.append(place)
                changed += new != old and not gone
        if changed:
            self.notes.append(f"{source}: updated the label or outcome of {changed} grasps.")
        return labels, conflicts


def _lines(table: Table) -> Callable[[int], str]:
    return lambda row: f"{table.source} line {table.line(row)}"


def _described(held: float, label: str) -> str:
    return ("a hold" if held else "a slip") + (f" of {plain_label(label)!r}" if label else "")
