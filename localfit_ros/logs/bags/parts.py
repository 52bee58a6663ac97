"""Find the files that make up a bag. A recorder splits a long ROS 2 bag into numbered parts."""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import yaml

from localfit_ros.errors import FileError
from localfit_ros.named import listed

METADATA = "metadata.yaml"

_SUFFIXES = (".bag", ".active", ".mcap", ".db3", ".zstd")
_PART = re.compile(r"(?!\._)(?P<bag>.+?)(?:_(?P<number>\d+))?\.(?:mcap|db3)")


def is_bag(path: str | Path) -> bool:
    """Return whether a path is a folder or is named like a bag's file, rather than a CSV file."""
    path = Path(path)
    return path.is_dir() or path.name == METADATA or path.suffix.lower() in _SUFFIXES


def parts_of(path: Path) -> tuple[list[Path], bool]:
    """Find a bag's files, given its folder, its metadata.yaml or a single file to read alone.

    Returns:
        The files in the order in which they were written, and whether metadata.yaml fails to list
        any of them. That happens when a recorder is killed, since it writes the list last.

    Raises:
        FileError: A part is missing, or the folder does not hold exactly one bag.
    """
    if not path.exists():
        raise FileError(f"{path} does not exist; check the path.")
    folder = path.parent if path.name == METADATA else path
    if not folder.is_dir():
        return [path], False
    # A recorder that dies while compressing a part leaves two copies. The plain one is complete.
    files = {file.name.removesuffix(".zstd"): file for file in sorted(folder.iterdir())[::-1]}
    hits = filter(None, map(_PART.fullmatch, files))
    parts = {hit[0]: (hit["bag"], int(hit["number"] or -1)) for hit in hits}
    names, cure = _listed_parts(folder / METADATA), "restore it, or give the files one by one"
    if missing := [name for name in names if name not in files]:
        raise FileError(f"{folder} lacks {listed(missing)}, which its {METADATA} lists; {cure}.")
    unlisted = sorted(parts.keys() - names, key=parts.__getitem__)
    if names:
        bag, last = parts.get(names[-1], ("", -1))
        unlisted = [one for one in unlisted if parts[one][0] == bag and parts[one][1] > last >= 0]
    elif len({bag for bag, _ in parts.values()}) != 1:
        held = "the files of several bags" if parts else "no .mcap or .db3 file"
        raise FileError(f"{folder} has no {METADATA}, and {held}; give one bag's folder or files.")
    for (_, before), (_, after) in pairwise(map(parts.__getitem__, unlisted)):
        if after > before + 1 > 0:
            raise FileError(f"{folder} lacks its part {before + 1}; {cure}.")
    return [files[name] for name in names + unlisted], bool(unlisted)


def _listed_parts(metadata: Path) -> list[str]:
    """Return the file names listed in a bag's metadata.yaml, or [] if it is missing or broken."""
    with suppress(FileNotFoundError, yaml.YAMLError, KeyError, TypeError):
        described = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        return [Path(name).name.removesuffix(".zstd") for name in described["relative_file_paths"]]
    return []
