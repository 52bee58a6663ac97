"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numba
from numba.experimental import structref

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Record = TypeVar("_Record")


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


class Box(structref.StructRefProxy, Generic[_Record]):
    """A record of arrays, as one reference that only compiled code can open.

    Passing the record itself converts each array at every call, which outweighs a short call.
    """

    contents: _Record


@structref.register
class _BoxType(numba.types.StructRef):
    pass


structref.define_proxy(Box, _BoxType, ["contents"])


@compiled
def box(contents: _Record) -> Box[_Record]:
    """The arrays are shared with `contents`, and not copied."""
    return Box(contents)
