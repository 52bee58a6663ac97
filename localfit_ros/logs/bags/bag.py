"""A bag of either ROS, of which only the topics that are asked for are decoded."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.logs.bags.mcap_storage import McapStorage
from localfit_ros.logs.bags.parts import parts_of
from localfit_ros.logs.bags.ros1_storage import Ros1Storage
from localfit_ros.logs.bags.sqlite_storage import SqliteStorage
from localfit_ros.logs.bags.storage import Storage, Topic

CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
ROS_ENCODINGS = ("cdr", "ros1")

_STORAGES: dict[str, Callable[[Path, ExitStack], Storage]] = {
    ".mcap": McapStorage,
    ".db3": SqliteStorage,
}
_IDL_DIVIDER = "=" * 80 + "\nIDL: "


class Bag:
    """Get one from `open_bag`."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self.path = path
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
        for storage in self._storages:
            for topic, received_ns, data in storage.records(topics):
                if topic.encoding == "cdr" and data.startswith(zstandard.FRAME_HEADER):
                    yield _decoder(topic)(_unpacked(data)), received_ns
                else:
                    yield _decoder(topic)(data), received_ns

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


def _unpacked(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)


@cache
def _decoder(topic: Topic) -> Callable[[bytes], Any]:
    """Of the types that we read, only the controller's state differs between releases."""
    ros1 = topic.encoding == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if topic.kind == CONTROLLER_STATE:
        types: dict[str, Any] = {}
        for idl in topic.definition.split(_IDL_DIVIDER)[1:]:
            types |= get_types_from_idl(idl.partition("\n")[2])
        types = types or get_types_from_msg(topic.definition or _humble_state(), topic.kind)
        store.register({name: one for name, one in types.items() if name not in store.types})
    return partial(store.deserialize_ros1 if ros1 else store.deserialize_cdr, typename=topic.kind)


def _humble_state() -> str:
    """For bags that carry no definitions, as those recorded up to Humble do."""
    points = ("reference", "feedback", "error", "output", "desired", "actual")
    fields = [
        "std_msgs/Header header",
        "string[] joint_names",
        *(f"trajectory_msgs/JointTrajectoryPoint {name}" for name in points),
        "string[] multi_dof_joint_names",
        *(f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{name}" for name in points),
    ]
    return "\n".join(fields)
