"""One column of a table as numbers, gathered a block of rows at a time."""

from array import array
from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.logs.tables.cells import is_formatted, to_number


class NumberColumn:
    """Holds 8 bytes for each cell, where its text would take ten times that."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        self._values = array("d")
        self._text_count = 0
        self._first_text: tuple[int, str] | None = None
        self._first_formatted: tuple[int, str] | None = None

    @property
    def values(self) -> Floats:
        """NaN where a cell is empty or is no number."""
        return np.asarray(self._values)

    def extend(self, cells: Sequence[str]) -> None:
        if self._decimal == ".":
            try:
                self._values.fromlist([float(cell or "nan") for cell in cells])
            except ValueError:
                pass  # the slow way below tells which cell it was
            else:
                return
        for cell in cells:
            value = to_number(cell, self._decimal)
            if value is None:
                self._note_text(cell)
            self._values.append(np.nan if value is None else value)

    def objection(self) -> tuple[int, str] | None:
        """A row and its cell that show that the column cannot be taken as numbers, if any do."""
        if self._text_count and self._text_count > np.count_nonzero(~np.isnan(self.values)):
            return self._first_text
        # Dropping these as garbage would lose just the large or the negative values.
        return self._first_formatted

    def _note_text(self, cell: str) -> None:
        self._text_count += 1
        self._first_text = self._first_text or (len(self._values), cell)
        if not self._first_formatted and is_formatted(cell):
            self._first_formatted = (len(self._values), cell)
