"""The model of a parallel gripper: two box-shaped fingers on a box-shaped palm."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from localfit_ros.errors import FileError, InputError
from localfit_ros.named import listed

AXES = ("x", "y", "z")

_DESCRIPTIVE = "gripper", "link", "approach_axis"  # Optional keys in the YAML file.
_SMALLEST, _LARGEST = 0.001, 0.8  # Metres. A size outside this range has the wrong unit.


_PACKAGE = Path(__file__).parents[1]
# An installation copies the gripper files into the package. A source checkout has them beside it.
_FOLDERS = _PACKAGE / "hands", _PACKAGE.parent / "config" / "hands"


class Jaws(NamedTuple):
    """A parallel gripper's dimensions in metres, as a tuple that Numba-compiled code can use.

    The fingers move along the closing axis, and point at the object along the approach axis. The
    sideways axis is perpendicular to both.

    Attributes:
        max_opening: The widest gap between the fingers.
        length: The length of a finger, along the approach axis.
        width: The width of a finger, along the sideways axis.
        thickness: The thickness of a finger, along the closing axis.
        palm_span: The size of the palm along the closing axis.
        palm_width: The size of the palm along the sideways axis.
        palm_depth: The size of the palm along the approach axis.
    """

    max_opening: float
    length: float
    width: float
    thickness: float
    palm_span: float
    palm_width: float
    palm_depth: float


@dataclass(frozen=True)
class Hand:
    """A parallel gripper as its YAML file describes it. Sizes are in metres.

    Attributes:
        max_opening: The widest gap between the fingers.
        finger_length: The distance from the palm to the fingertips.
        finger_width: The width of a finger's pad.
        finger_thickness: The size of a finger along the closing axis.
        palm: The sizes of the palm along the x, y and z axes of the gripper's link.
        fingertip: The distance from the link's origin to the fingertips, along the approach axis.
        closing_axis: The link's axis along which the fingers move: "x", "y" or "z".
    """

    max_opening: float
    finger_length: float
    finger_width: float
    finger_thickness: float
    palm: tuple[float, float, float]
    fingertip: float
    closing_axis: str

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Hand":
        """Build a gripper description from a mapping of field names to values, such as parsed YAML.

        Raises:
            InputError: A key is missing or unknown, or a value is not a valid size or axis.
        """
        names = [field.name for field in fields(cls)]
        if given.keys() != set(names):
            missing, unknown = (n for n in names if n not in given), given.keys() - set(names)
            raise InputError(f"Missing keys: {listed(missing)}. Unknown keys: {listed(unknown)}.")
        if (axis := str(given["closing_axis"]).lower()) not in AXES:
            raise InputError(f"closing_axis is {given['closing_axis']!r}; it must be x, y or z.")
        if not isinstance(given["palm"], list | tuple) or len(given["palm"]) != len(AXES):
            raise InputError("palm must be three sizes, as in [0.06, 0.2, 0.09].")
        x, y, z = (_metres("palm", size) for size in given["palm"])
        opening, length, width, thickness = (_metres(name, given[name]) for name in names[:4])
        tip = _metres("fingertip", given["fingertip"], least=-_LARGEST)
        return cls(opening, length, width, thickness, (x, y, z), tip, axis)


def read_hand(path: Path) -> dict[str, Any]:
    """Read a gripper's YAML file, and return its contents as keyword arguments for `Schema`.

    The result has the gripper's dimensions under "hand". It also has "gripper", "link" and
    "approach_axis" if the file sets them.

    Raises:
        FileError: The file cannot be read, or does not describe a gripper.
    """
    try:
        given = yaml.safe_load(path.read_bytes())
        if not isinstance(given, dict):
            raise InputError("It must have lines such as `max_opening: 0.08`.")
        described = {name: str(given.pop(name)) for name in _DESCRIPTIVE if name in given}
        return {"hand": Hand.of(given), **described}
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, InputError) as error:
        raise FileError(
            f"{path} does not describe a hand. {' '.join(str(error).split())}"
        ) from error


def _metres(name: str, value: Any, least: float = _SMALLEST) -> float:
    """Convert the value of the YAML key `name` to a gripper dimension in metres.

    Raises:
        InputError: The value is not a number from `least` to 0.8 m, as when it is in millimetres.
    """
    with suppress(TypeError, ValueError):  # `float` is needed, because YAML reads 8e-2 as text.
        if not isinstance(value, bool) and least <= float(value) <= _LARGEST:
            return float(value)
    raise InputError(f"{name} has {value!r}; it must be in metres, from {least} to {_LARGEST}.")


def find_hand(hand: str | Path) -> Path:
    """Return the path of a gripper's YAML file.

    Args:
        hand: The name of a gripper that ships with this package, such as "franka_hand", or a path.

    Raises:
        FileError: If `hand` is neither a shipped gripper's name nor a file.
    """
    shipped = {file.stem: file for folder in _FOLDERS for file in folder.glob("*.yaml")}
    if not (path := shipped.get(str(hand), Path(hand).expanduser())).exists():
        raise FileError(
            f"Cannot read {hand}: give a YAML file, or one of {listed(sorted(shipped))}."
        )
    return path
