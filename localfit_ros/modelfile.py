"""Write files atomically, and read and write models as .npz archives with a JSON header."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from localfit_ros.errors import FileError, InputError

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]

_DAMAGE = (ValueError, KeyError, TypeError, IndexError, EOFError, RuntimeError, zlib.error)


class Format(NamedTuple):
    """A kind of model file, such as "gate", and the newest version of its format."""

    kind: str
    version: int


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary stream to a temporary file, which replaces `path` when the block ends.

    The file is flushed to disk before it is renamed, so `path` never holds a partial write.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def starts_with(path: Path, signature: bytes) -> bool:
    """Return whether a file begins with the bytes of `signature`."""
    try:
        with path.open("rb") as stream:
            return stream.read(len(signature)) == signature
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def refuse_other_file(path: Path, signature: bytes, what: str) -> None:
    """Raise FileError if writing to `path` would overwrite a file of a different type.

    Args:
        path: The file that is about to be written. It may be missing or empty.
        signature: The bytes that a file of the expected type starts with.
        what: The expected type in words, such as "a goal", for the error message.
    """
    if path.exists() and not (_is_empty(path) or (path.is_file() and starts_with(path, signature))):
        raise FileError(f"{path} exists and is not {what}: choose another name.")


def save(path: Path, form: Format, header: Header, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write a model to an .npz file atomically, as a JSON header and named arrays.

    `form` gives the kind of model and the format version to record. An existing file is overwritten
    only if it is empty or holds a model of the same kind. Otherwise FileError is raised.
    """
    check_replaceable(path, form)
    text = json.dumps({"kind": form.kind, "format": form.version, **header})
    contents: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    # In memory first, because NumPy 1 leaves its archive open if a write fails.
    np.savez_compressed(archive := io.BytesIO(), **contents)
    with atomic_write(path) as stream:
        stream.write(archive.getbuffer())


def check_replaceable(path: Path, form: Format) -> None:
    """Raise FileError if saving a model to `path` would overwrite a different kind of file.

    `path` may be missing, empty, or a readable model of the kind that `form` names.
    """
    try:
        if path.exists() and not _is_empty(path):
            kind_of(path, form)
    except FileError as error:
        raise FileError(f"{error} It was left as it is; write to another name.") from error


@contextmanager
def opened(path: Path, form: Format | None = None) -> Iterator[tuple[Header, Arrays]]:
    """Open an .npz model file, and yield its JSON header and its arrays by name.

    If `form` is given, the file must hold that kind of model, in that format version or older.

    Raises:
        FileError: The file is unreadable, damaged, too new or of another kind. An error such as
            KeyError inside the `with` block is reported as damage too.
    """
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if form and header["kind"] != form.kind:
                raise FileError(f"{path} is a {header['kind']} model, not a {form.kind} model.")
            if form and header["format"] > form.version:
                raise FileError(
                    f"{path} has format {header['format']}, and this localfit_ros reads up to "
                    f"{form.version}: upgrade to open it."
                )
            yield header, {name: archive[name] for name in archive.files if name != "header"}
    except InputError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, *_DAMAGE) as error:
        raise FileError(f"{path} is damaged, or is not a model file.") from error


def kind_of(path: Path, form: Format | None = None) -> str:
    """Return the kind of model that a file holds, such as "friction" or "gate"."""
    with opened(path, form) as (header, _):
        return str(header["kind"])


def _is_empty(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0
