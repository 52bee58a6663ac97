"""Finds the description of a gripper, given as the name of a shipped hand or as a file."""

from pathlib import Path

from localfit_ros.errors import FileError
from localfit_ros.named import listed

_PACKAGE = Path(__file__).parents[1]
# An installation copies the hands into the package. A source checkout has them beside it.
_FOLDERS = _PACKAGE / "hands", _PACKAGE.parent / "config" / "hands"


def find_hand(hand: str | Path) -> Path:
    """Return the YAML file of a shipped hand such as "franka_hand", or else `hand` as a path.

    Raises:
        FileError: If `hand` is neither a shipped hand's name nor a file.
    """
    shipped = {file.stem: file for folder in _FOLDERS for file in folder.glob("*.yaml")}
    if not (path := shipped.get(str(hand), Path(hand).expanduser())).exists():
        raise FileError(
            f"Cannot read {hand}: give a YAML file, or one of {listed(sorted(shipped))}."
        )
    return path
