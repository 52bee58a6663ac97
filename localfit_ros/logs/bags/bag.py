"""A bag of either ROS, of which only the topics that are asked for are decoded."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard

from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.logs.bags.decoding import DAMAGE, ROS_ENCODINGS, decode
from localfit_ros.logs.bags.mcap_storage import McapStorage
from localfit_ros.logs.bags.parts import parts_of
from localfit_ros.logs.bags.ros1_storage import Ros1Storage
from localfit_ros.logs.bags.sqlite_storage import SqliteStorage
from localfit_ros.logs.bags.storage import Storage, Topic

_STORAGES: dict[str, Callable[[Path, ExitStack], Storage]] = {
    ".mcap": McapStorage,
    ".db3": SqliteStorage,
}
_FEW = 100  # Damaged messages, which may come before the first sound one.


class Bag:
    """Get one from `open_bag`."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self.path, self._undecodable = path, 0
        files, self._unlisted = parts_of(path)
        self._storages = [_open(file, cleanup) for file in files[:-1]]
        try:
            self._storages.append(_open(files[-1], cleanup))
        except Exception:
            # A recorder that dies just after a split leaves a file with nothing in it.
            if not (self._unlisted and self._storages and files[-1].stat().st_size < 2**16):
                raise
        self.topics = {topic for storage in self._storages for topic in storage.topics}

    @property
    def unfinished(self) -> bool:
        """Whether the end of the recording may be missing."""
        return self._unlisted or any(storage.unfinished for storage in self._storages)

    def topics_of(self, kind: str) -> set[str]:
        """The names of those that have messages of this type."""
        return {one.name for one in self._readable([kind])}

    def messages(self, name: str, kinds: Collection[str]) -> Iterator[tuple[Any, int]]:
        """Each message of these types on a topic, and when it was received, in nanoseconds."""
        topics = {topic for topic in self._readable(kinds) if topic.name == name}
        decoded, failures = 0, []
        for storage in self._storages:
            for record in storage.records(topics):
                try:
                    message = decode(record)
                except DAMAGE as error:  # noqa: PERF203
                    failures.append(error)
                    if len(failures) > _FEW + decoded:
                        raise
                else:
                    decoded += 1
                    yield message, record.received_ns
        if len(failures) > decoded:
            raise failures[0]
        self._undecodable += len(failures)

    def losses(self) -> Iterator[str]:
        """Sentences for the user on what could not be read."""
        if self.unfinished:
            yield (
                f"{self.path} was not closed by its recorder, or is cut short. Every whole message "
                "was read, and later ones may be lost."
            )
        if self._undecodable:
            yield f"Skipped {self._undecodable} damaged messages in {self.path}."

    def _readable(self, kinds: Collection[str]) -> list[Topic]:
        return [one for one in self.topics if one.kind in kinds and one.encoding in ROS_ENCODINGS]


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """The bag's files are left exactly as they are."""
    try:
        with ExitStack() as cleanup:
            yield Bag(path, cleanup)
    except LocalfitError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Damage surfaces as the error of whichever decoder meets it.
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise FileError(
            f"{path} cannot be read as a bag ({cause}); it is damaged, or is something else."
        ) from error


def _open(file: Path, cleanup: ExitStack) -> Storage:
    if file.suffix.lower() == ".zstd":
        plain = Path(cleanup.enter_context(TemporaryDirectory()), file.stem)
        with zstandard.open(file, "rb") as packed, plain.open("wb") as stream:
            shutil.copyfileobj(packed, stream)
        file = plain
    return _STORAGES.get(file.suffix.lower(), Ros1Storage)(file, cleanup)
