"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile `function` with Numba at its first call, and keep the result on disk."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))


def compiled_in_place(function: _Function) -> _Function:
    """The same for a function that allocates nothing, which Numba then enforces.

    It counts no references to its arrays, which is most of the cost of a short call.
    """
    return cast(_Function, numba.njit(cache=True, error_model="numpy", _nrt=False)(function))


def compiled_without_gil(function: _Function) -> _Function:
    """The same for a long call in a worker thread, so that requests are served meanwhile."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy", nogil=True)(function))
