"""An array that is cheap to append to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class GrowingArray:
    """Rows with room to spare behind them. `rows` is the filled part."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._buffer = self.rows = rows[:0]
        self.extend(rows)

    def extend(self, rows: NDArray[Any]) -> None:
        """Append rows of the same shape and type."""
        count, total = len(self.rows), len(self.rows) + len(rows)
        if total > len(self._buffer) or count == 0:
            self._buffer = np.empty((total + total // 4 + 16, *rows.shape[1:]), self.rows.dtype)
            self._buffer[:count] = self.rows
        self._buffer[count:total] = rows
        self.rows = self._buffer[:total]
