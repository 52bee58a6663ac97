"""Decorators that compile hot loops with Numba, and keep the machine code on disk."""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numpy as np

from localfit_ros.compiled.cache import cache_folder

# Numba fails to import if coverage 7.4 is installed, as on Ubuntu 24.04, so hide coverage from it.
_coverage = sys.modules.pop("coverage", None)
sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    import numba
    from numba.experimental import structref
finally:
    del sys.modules["coverage"]
    if _coverage:
        sys.modules["coverage"] = _coverage

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Record = TypeVar("_Record")

_FOLDER = cache_folder(numba.config.CACHE_DIR, f"{numba.__version__}-numpy-{np.__version__}")


def compiled(function: _Function, **options: bool) -> _Function:
    """Compile a function with Numba when it is first called, or load it from the cache."""
    # Numba reads this setting as it wraps a function. The user's own code must not see our value.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)
    try:
        decorator = numba.njit(cache=bool(_FOLDER), error_model="numpy", **options)
        return cast(_Function, decorator(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def compiled_in_place(function: _Function) -> _Function:
    """Compile a function with Numba, with reference counting off. It must not allocate arrays.

    Reference counting is most of the cost of a short call. `_nrt` is a private option, which is why
    requirements/runtime.txt gives Numba an upper bound.
    """
    return compiled(function, _nrt=False)


def compiled_without_gil(function: _Function) -> _Function:
    """Compile a long-running function so that it releases the GIL, and other threads can run."""
    return compiled(function, nogil=True)


class Box(structref.StructRefProxy, Generic[_Record]):
    """An opaque handle to a NamedTuple of arrays, which is cheap to pass to a Numba function.

    Only compiled code can read `contents`. Passing the tuple itself makes Numba convert every array
    at every call, which takes longer than a short function does.
    """

    contents: _Record


@structref.register
class _BoxType(numba.types.StructRef):
    pass


structref.define_proxy(Box, _BoxType, ["contents"])


@compiled
def box(contents: _Record) -> Box[_Record]:
    """Wrap a NamedTuple of arrays in a Box. The arrays are shared with it, and are not copied."""
    return Box(contents)
