"""Machine code on disk, in place of Numba's own cache.

That one runs old code after a change to a constant or a callee in another file, and raises where
a file is damaged or no folder can be written. Here anything amiss only costs a compilation.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"from (localfit_ros[\w.]*) import (\([^)]*\)|.*)")
_SEAL_BYTES = sha256().digest_size


class KernelCache(NullCache):
    """One function's code, in a file for each signature, processor and set of versions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Now, as the files may be upgraded before this process first calls the function.
        self._sources = _sources_hash(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None. Numba's dispatcher calls this."""
        context.refresh()
        for folder in _folders():
            with suppress(OSError):
                content = (folder / self._file_name(signature, context.codegen())).read_bytes()
                seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
                if seal == self._seal(code) and (found := _rebuilt(code, signature, context)):
                    return found
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Keep it in the first folder that takes it."""
        if result.library.has_dynamic_globals:  # Addresses, which hold in this process only.
            return
        code, name = (
            dumps((signature, result._reduce())),
            self._file_name(signature, result.codegen),
        )
        for folder in _folders():
            draft = folder / f"{uuid4().hex}.draft"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._seal(code) + code)
                draft.replace(folder / name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        variant = sha256(repr((signature, codegen.magic_tuple(), versions)).encode())
        return f"{self._name}.{variant.hexdigest()[:16]}.nbc"

    def _seal(self, code: bytes) -> bytes:
        """Matches only if the code is whole, and was made from today's sources."""
        return sha256(self._sources + code).digest()


def _rebuilt(code: bytes, signature: Any, context: Any) -> Any:
    try:
        compiled_for, parts = pickle.loads(code)
    except (ImportError, AttributeError):  # A record's class has moved, and kept its name.
        return None
    return CompileResult._rebuild(context, *parts) if compiled_for == signature else None


def _folders() -> list[Path]:
    """The build fills the package's own, which a user may be unable to write to."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folders = numba.config.CACHE_DIR, _PACKAGE / "__pycache__", Path(home, _PACKAGE.name)
    return [Path(folder) for folder in folders if Path(folder).is_absolute()]


@cache
def _sources_hash(module: str) -> bytes:
    """Of the module and all that it imports from the package, however indirectly."""
    reached = [module]
    for one in reached:
        reached += [name for name in _read(one)[1] if name not in reached]
    return sha256(b"".join(_read(one)[0] for one in reached)).digest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The hash of a module's source, and the names that it imports, which may be modules."""
    path = _PACKAGE.parent.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():
        return b"", []
    source, names = file.read_bytes(), []
    for parent, imported in _IMPORT.findall(source):
        names += [parent, *(parent + b"." + name for name in re.findall(rb"\w+", imported))]
    return sha256(source).digest(), [name.decode() for name in dict.fromkeys(names)]
