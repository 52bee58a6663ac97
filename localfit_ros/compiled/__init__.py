"""How hot loops are compiled."""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

# Numba fails to import beside coverage 7.4, which Ubuntu 24.04 has, and does well without any.
_coverage = sys.modules.pop("coverage", None)
sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    import numba
    from numba.experimental import structref

    from localfit_ros.compiled.cache import KernelCache
finally:
    del sys.modules["coverage"]
    if _coverage:
        sys.modules["coverage"] = _coverage

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Record = TypeVar("_Record")


def compiled(function: _Function) -> _Function:
    """Compile `function` with Numba at its first call, and keep the result on disk."""
    return _jit(function)


def compiled_in_place(function: _Function) -> _Function:
    """The same for a function that allocates nothing, which Numba then enforces.

    It counts no references to its arrays, which is most of the cost of a short call.
    """
    return _jit(function, _nrt=False)


def compiled_without_gil(function: _Function) -> _Function:
    """The same for a long call in a worker thread, so that requests are served meanwhile."""
    return _jit(function, nogil=True)


def _jit(function: _Function, **options: bool) -> _Function:
    dispatcher = numba.njit(error_model="numpy", **options)(function)
    dispatcher._cache = KernelCache(function)
    return cast(_Function, dispatcher)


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
