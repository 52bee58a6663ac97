"""Choose the folder in which Numba keeps this package's machine code.

Numba notices a change to a function's own file, but not to a constant or a callee in another file.
The folder is therefore named by a hash of all the package's sources, so old code never runs.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from hashlib import sha256
from pathlib import Path
from pickle import STOP

_PACKAGE = Path(__file__).parents[1]
_IN_PACKAGE = _PACKAGE / "__pycache__"


def cache_folder(preferred: str, versions: str) -> Path | None:
    """Return a writable folder for Numba's cache of compiled code, or None if there is none.

    The folder is named by a hash of the package's sources. Caches inside the package that belong to
    other versions of the sources are deleted.

    Args:
        preferred: The user's NUMBA_CACHE_DIR, or "" if that is not set.
        versions: The name of a subfolder, which keeps code for other library versions apart.
    """
    name = f"numba-{_hash_of_sources()}"
    for outdated in set(_IN_PACKAGE.glob("numba-*")) - {_IN_PACKAGE / name}:
        shutil.rmtree(outdated, ignore_errors=True)
    for parent in _candidates(preferred):
        with suppress(OSError):
            _prepare(folder := parent / name / versions, _IN_PACKAGE / name / versions)
            return folder
    return None


def _hash_of_sources() -> str:
    """Return a hash of every Python file in the package, except the generated ROS interfaces."""
    # Unlike Path.glob, this follows the links that `colcon build --symlink-install` makes.
    names = sorted(glob("**/*.py", root_dir=_PACKAGE, recursive=True))  # noqa: PTH207
    files = (_PACKAGE / name for name in names if not name.startswith(("msg/", "srv/")))
    return sha256(b"".join(file.read_bytes() for file in files if file.exists())).hexdigest()[:16]


def _candidates(preferred: str) -> Iterator[Path]:
    """Yield the folders that could hold Numba's cache, in order of preference.

    They are `preferred` if it is an absolute path, the package's `__pycache__`, the user's cache
    folder, and finally a temporary folder, for a user who has no home.
    """
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    yield from filter(Path.is_absolute, (Path(preferred), _IN_PACKAGE, Path(home, _PACKAGE.name)))
    with suppress(OSError):
        atexit.register(shutil.rmtree, temporary := tempfile.mkdtemp(), ignore_errors=True)
        yield Path(temporary)


def _prepare(folder: Path, built: Path) -> None:
    """Create the Numba cache folder `folder`, or raise OSError if it is not writable.

    Code that was compiled at build time is symlinked in from the cache folder `built`. Truncated
    cache files and broken links are deleted.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # Numba would silently use a folder of its own choice in place of any that it cannot write to.
    for part in (folder, *folder.iterdir()):
        tempfile.TemporaryFile(dir=part).close()
    for file in built.glob("*/*.nb[ic]") if built != folder else ():
        with suppress(FileExistsError):
            (folder / file.parent.name).mkdir(exist_ok=True)
            (folder / file.relative_to(built)).symlink_to(file)
    # A power cut can leave a file empty or cut short, and Numba would raise on loading it.
    for file in folder.glob("*/*.nb[ic]"):
        if not (file.exists() and file.read_bytes().endswith(STOP)):
            file.unlink(missing_ok=True)
