"""Names for the array types that signatures use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Structs: TypeAlias = NDArray[Any]  # Rows with named fields, which compiled code can read.
Struct: TypeAlias = Any  # One such row. Setting its fields changes the array.
