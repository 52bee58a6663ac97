"""Open a ROS 1 or ROS 2 bag, and decode only the topics that are asked for."""

import shutil
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard

from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.logs.bags.decoding import DECODING_ERRORS, ROS_ENCODINGS, decode
from localfit_ros.logs.bags.parts import parts_of
from localfit_ros.logs.bags.storage import McapStorage, Ros1Storage, SqliteStorage

_Storage = McapStorage | SqliteStorage | Ros1Storage
_STORAGES: dict[str, type[_Storage]] = {".mcap": McapStorage, ".db3": SqliteStorage}
_MOST_DAMAGED = 100  # Reading gives up once damaged messages outnumber intact ones by this many.
_EMPTY_PART_BYTES = 2**16  # A part that is no larger than this may have no messages yet.


class Bag:
    """An open bag, which may be split into several files. None of them is ever changed.

    The files are closed, and temporary copies deleted, when the last reference to the bag goes.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._storages: list[_Storage] = []
        self._damaged: dict[str, int] = {}
        weakref.finalize(self, (cleanup := ExitStack()).close)
        with _as_file_error(path):
            files, self._unlisted = parts_of(path)
            for file in files:
                try:
                    self._storages.append(_open(file, cleanup))
                except Exception:  # noqa: PERF203
                    # A recorder that dies just after starting a new part leaves that part empty.
                    is_last = self._unlisted and self._storages and file == files[-1]
                    if not (is_last and file.stat().st_size < _EMPTY_PART_BYTES):
                        raise
        self.topics = {topic for storage in self._storages for topic in storage.topics}
        self._readable = {topic for topic in self.topics if topic.encoding in ROS_ENCODINGS}

    @property
    def unfinished(self) -> bool:
        """Whether the recorder did not close the bag, so that its last messages may be missing."""
        return self._unlisted or any(storage.unfinished for storage in self._storages)

    def topics_of(self, kind: str) -> set[str]:
        """Return the names of the topics that have messages of the type `kind`."""
        return {topic.name for topic in self._readable if topic.kind == kind}

    def messages(self, name: str, kinds: Collection[str]) -> Iterator[tuple[Any, int]]:
        """Yield each decoded message on the topic `name`, with its receive time in nanoseconds.

        Only the message types in `kinds` are read. Damaged messages are skipped, but FileError is
        raised if they outnumber the intact ones.
        """
        topics = {topic for topic in self._readable if topic.name == name and topic.kind in kinds}
        records = (record for storage in self._storages for record in storage.records(topics))
        decoded, failures = 0, []
        with _as_file_error(self.path):
            for topic, received_ns, data in records:
                try:
                    yield decode(topic, data), received_ns
                    decoded += 1
                except DECODING_ERRORS as error:  # noqa: PERF203
                    failures.append(error)
                    if len(failures) > decoded + _MOST_DAMAGED:
                        break
            if len(failures) > decoded:
                raise failures[0]
        self._damaged[name] = len(failures)

    def losses(self) -> Iterator[str]:
        """Yield sentences that tell the user which parts of the bag could not be read."""
        if self.unfinished:
            yield (
                f"{self.path} was not closed by its recorder, or is cut short. Every whole message "
                "was read, and later ones may be lost."
            )
        if damaged := sum(self._damaged.values()):
            yield f"Skipped {damaged} damaged messages in {self.path}."


@contextmanager
def _as_file_error(path: Path) -> Iterator[None]:
    """Turn the errors that the storage libraries raise for a bad file into a FileError."""
    try:
        yield
    except LocalfitError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Each library reports damage with exceptions of its own.
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise FileError(
            f"{path} cannot be read as a bag ({cause}); it is damaged, or is something else."
        ) from error


def _open(file: Path, cleanup: ExitStack) -> _Storage:
    """Open one file of a bag by its suffix. A .zstd file is decompressed to a temporary folder."""
    if file.suffix.lower() == ".zstd":
        plain = Path(cleanup.enter_context(TemporaryDirectory()), file.stem)
        with zstandard.open(file, "rb") as packed, plain.open("wb") as stream:
            shutil.copyfileobj(packed, stream)
        file = plain
    return _STORAGES.get(file.suffix.lower(), Ros1Storage)(file, cleanup)
