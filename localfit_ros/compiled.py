"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile `function` with Numba at its first call, and keep the result on disk."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))
