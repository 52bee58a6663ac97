"""What an import will do to a store, worked out before anything is written."""

import json
import uuid
from collections.abc import Sequence
from itertools import compress

import numpy as np

from localfit_ros.arrays import Ints
from localfit_ros.errors import InputError
from localfit_ros.grasp.exchange.backup import read_backup
from localfit_ros.grasp.exchange.identity import IdRecipe
from localfit_ros.grasp.exchange.matching import NEW, match_export, match_table
from localfit_ros.grasp.exchange.tables import TableRows, exported_names, is_export, named_values
from localfit_ros.grasp.labels import plain_label
from localfit_ros.grasp.outcomes import Outcomes, id_bytes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store.format import StoreContents
from localfit_ros.logs import Table


class PendingImport:
    """A store's contents as they will be once some tables have been imported."""

    def __init__(self, known: StoreContents, batch: str, update: bool, now: float) -> None:
        """Start from a copy of a store's contents.

        Args:
            known: What the store has now.
            batch: A name for the attempts. Equal rows in different batches are different attempts.
            update: Whether a row may replace the outcome or label that is stored for its attempt.
            now: The earliest time to give a row that has none, from `GraspStore.now`.
        """
        self.contents = StoreContents(
            Outcomes.joined([known.outcomes]),
            {*known.forgotten},
            {**known.entries},
            {**known.edited},
        )
        self.amended: list[int] = []  # Places among the outcomes.
        self.notes: list[str] = []
        self._batch, self._update, self._now = batch, update, now

    def add_table(self, table: Table, rows: TableRows) -> None:
        """Take in a table of attempts.

        Args:
            table: The table.
            rows: Its rows, with values in the store's schema.
        """
        stored, gone, entries, edited = self.contents
        # The columns that count stay the first import's, so that a new feature makes no row new.
        columns = sorted((Schema() if stored.schema.hand else stored.schema).columns)
        recipe = self._recipe(
            table, json.loads(entries.setdefault("identity", json.dumps(columns)))
        )
        row_ids = recipe.ids(rows.outcome, rows.time, rows.labels, rows.clouds)
        places, forgotten = match_table(rows, row_ids, recipe, self.contents)
        gone.update(compress(row_ids, forgotten))  # They stay out even after another edit.
        self.notes += rows.notes + forgotten_note(int(forgotten.sum()))
        if (labels := self._amend(table, rows, places)) != rows.labels:
            row_ids = recipe.ids(rows.outcome, rows.time, labels, rows.clouds)
        if untimed := ((places != NEW) & np.isnan(rows.time)).sum():
            self.notes.append(
                f"{table.source}: took {untimed} rows as stored already, as they have no time and "
                "equal earlier ones. If they are new attempts, give the table a time column, or "
                "import it with --batch and a name of its own."
            )

        # A new row cannot have its own id if a grasp got that id before its row was edited.
        stored_ids, new = stored.ids.tolist(), rows.usable & (places == NEW) & ~forgotten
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
        stored, gone, entries, edited = self.contents
        their_forgotten, their_entries, their_edited = read_backup(table)
        gone |= their_forgotten.difference(stored.ids.tolist())
        entries |= {} if len(stored) else their_entries
        edited |= their_edited | edited
        # A row that someone has typed in has no id, so it gets a hash like any table's row.
        recipe = self._recipe(table, exported_names(schema))
        given = zip(
            table.text("id"), recipe.ids(rows.outcome, rows.time, rows.labels, ()), strict=True
        )
        ids = [id_bytes(text) if text else one for text, one in given]
        places, forgotten = match_export(rows, ids, self.contents)
        self.notes += rows.notes + forgotten_note(int(forgotten.sum()))
        self._amend(table, rows, places)
        new = rows.usable & (places == NEW) & ~forgotten
        self._append(rows._replace(usable=new).outcomes(stored.schema, ids, self._now))

    def _recipe(self, table: Table, names: Sequence[str]) -> IdRecipe:
        return IdRecipe(table, names, named_values(table, names), self._batch)

    def _append(self, new: Outcomes) -> None:
        outcomes = Outcomes.joined([self.contents.outcomes, new])
        self.contents = self.contents._replace(outcomes=outcomes)

    def _amend(self, table: Table, rows: TableRows, places: Ints) -> list[str]:
        """Give stored grasps the labels that they lack, and with `update` any other change.

        Returns the rows' labels. A blank one erases nothing, and becomes that of its grasp.
        """
        stored, labels, changed = self.contents.outcomes, list(rows.labels), 0
        for row in np.flatnonzero(places != NEW).tolist():
            place, held = places[row], bool(rows.outcome[row])
            labels[row] = labels[row] if plain_label(labels[row]) else stored.labels[place]
            if (held, labels[row]) == (stored.held[place], stored.labels[place]):
                continue
            old = bool(stored.held[place]), plain_label(stored.labels[place])
            new = held, plain_label(labels[row])
            if not self._update and old not in (new, (held, "")):
                raise _conflict(table, row, _described(*new), _described(*old))
            stored.held[place], stored.labels[place] = held, labels[row]
            self.amended.append(place)
            changed += new != old
        if changed:
            self.notes.append(f"{table.source}: updated the label or outcome of {changed} grasps.")
        return labels


def forgotten_note(count: int) -> list[str]:
    """Return the note, if any, that `count` grasps were left out as forgotten."""
    return [f"Left out {count} grasps that have been forgotten."] if count else []


def _conflict(table: Table, row: int, theirs: str, ours: str) -> InputError:
    other = " If its rows are other attempts, import it with --batch and a new name."
    return InputError(
        f"{table.source} line {table.line(row)} has an attempt as {theirs}, and the store has it "
        f"as {ours}. If the table corrects the store, add --update.{other * (not is_export(table))}"
    )


def _described(held: bool, label: str) -> str:
    return ("a hold" if held else "a slip") + (f" of {label!r}" if label else "")
