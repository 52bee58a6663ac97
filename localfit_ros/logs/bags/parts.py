"""Which files make up a bag."""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePath
from typing import NamedTuple

import yaml

from localfit_ros.errors import FileError
from localfit_ros.named import listed

METADATA = "metadata.yaml"

_SUFFIXES = (".bag", ".active", ".mcap", ".db3", ".zstd")
_PART = re.compile(r"(?!\._)(?P<bag>.+?)(?:_(?P<number>\d+))?\.(?:mcap|db3)(?:\.zstd)?")


class Parts(NamedTuple):
    """A bag's files, in the order in which they were written."""

    files: list[Path]
    unlisted: bool = False  # A recorder lists its files as it closes, and this one did not.


def is_bag(path: str | Path) -> bool:
    """Whether the path names a bag, or a part of one, rather than a table."""
    path = Path(path)
    return path.is_dir() or path.name == METADATA or path.suffix.lower() in _SUFFIXES


def parts_of(path: Path) -> Parts:
    """From a bag's folder or its metadata, or from one file."""
    if not path.exists():
        raise FileError(f"{path} does not exist; check the path.")
    if path.name == METADATA:
        path = path.parent
    if not path.is_dir():
        return Parts([path])
    # A recorder that dies as it compresses leaves a part twice, and the plain one is whole.
    found = {_plain(file.name): file for file in sorted(path.iterdir(), reverse=True)}
    parts = {name: part for name in found if (part := _PART.fullmatch(name))}
    names = _listed(path / METADATA)
    if missing := [name for name in names if name not in found]:
        raise FileError(
            f"{path} lacks {listed(missing)}, which its {METADATA} lists; restore it, or give "
            "the other files one by one."
        )
    bags = {parts[name]["bag"] for name in names or parts if name in parts}
    if not names and len(bags) != 1:
        held = "the files of several bags" if bags else "no .mcap or .db3 file"
        raise FileError(
            f"{path} has no {METADATA}, and {held}; give a bag's own folder, or its files."
        )
    later = [name for name, part in parts.items() if part["bag"] in bags and name not in names]
    later = [name for name in later if not names or _is_later(parts[name], parts.get(names[-1]))]
    later.sort(key=lambda name: int(parts[name]["number"] or 0))
    numbers = [int(parts[name]["number"] or 0) for name in later]
    if gaps := [before + 1 for before, after in pairwise(numbers) if after > before + 1]:
        raise FileError(
            f"{path} lacks its part {gaps[0]}; restore it, or give the files one by one."
        )
    return Parts([found[name] for name in names + later], bool(later))


def _is_later(part: re.Match[str], last: re.Match[str] | None) -> bool:
    return bool(last and int(part["number"] or -1) > int(last["number"] or 10**9))


def _listed(metadata: Path) -> list[str]:
    """Nothing if the metadata is missing or unfinished."""
    with suppress(FileNotFoundError, yaml.YAMLError, KeyError, TypeError):
        described = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        return [_plain(PurePath(name).name) for name in described["relative_file_paths"]]
    return []


def _plain(name: str) -> str:
    return name.removesuffix(".zstd")
