"""A NumPy array that is cheap to append to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class GrowingArray:
    """An array with spare capacity, so that appending rarely copies. `rows` is the filled part."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._buffer = self.rows = np.empty((0, *rows.shape[1:]), rows.dtype)
        self.extend(rows)

    def extend(self, rows: NDArray[Any]) -> None:
        """Append rows that have the same shape and type as the existing ones."""
        count = len(self.rows)
        self.resize(count + len(rows))[count:] = rows

    def resize(self, count: int) -> NDArray[Any]:
        """Set the number of rows to `count`, and return all rows. New rows are not initialised."""
        if count > len(self._buffer):
            capacity = count + count // 4 + 16
            self._buffer = np.empty((capacity, *self.rows.shape[1:]), self.rows.dtype)
            self._buffer[: len(self.rows)] = self.rows
        self.rows = self._buffer[:count]
        return self.rows
