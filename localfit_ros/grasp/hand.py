"""A parallel gripper, as two box fingers on a box palm."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.named import listed

AXES = ("x", "y", "z")

_DESCRIPTIVE = "gripper", "link", "approach_axis"  # A file may give these of the store's too.
_SMALLEST, _LARGEST = 0.001, 0.8  # m


class Jaws(NamedTuple):
    """A hand's sizes along its own axes, for compiled code."""

    max_opening: float
    length: float
    width: float
    thickness: float
    palm_span: float  # Along the closing axis.
    palm_width: float
    palm_depth: float


@dataclass(frozen=True)
class Hand:
    """Sizes are in metres, and axes are those of the gripper's link."""

    max_opening: float
    finger_length: float
    finger_width: float
    finger_thickness: float
    palm: tuple[float, float, float]
    fingertip: float  # From the link's origin to the tips, along the approach axis.
    closing_axis: str

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Hand":
        """A checked hand, from exactly its fields."""
        names = [field.name for field in fields(cls)]
        if given.keys() != set(names):
            missing, unknown = (n for n in names if n not in given), given.keys() - set(names)
            raise InputError(f"It lacks {listed(missing)}, and has {listed(unknown)} besides.")
        if (axis := str(given["closing_axis"]).lower()) not in AXES:
            raise InputError(f"closing_axis is {given['closing_axis']!r}; it must be x, y or z.")
        if not isinstance(given["palm"], list | tuple) or len(given["palm"]) != len(AXES):
            raise InputError("palm must be three sizes, as in [0.06, 0.2, 0.09].")
        x, y, z = (_metres("palm", size) for size in given["palm"])
        opening, length, width, thickness = (_metres(name, given[name]) for name in names[:4])
        tip = _metres("fingertip", given["fingertip"], least=-_LARGEST)
        return cls(opening, length, width, thickness, (x, y, z), tip, axis)

    def jaws(self, approach_axis: str) -> Jaws:
        """Its sizes, with the palm's in the order of `axes`."""
        span, width, depth = (abs(self.axes(approach_axis)) @ self.palm).tolist()
        finger = self.finger_length, self.finger_width, self.finger_thickness
        return Jaws(self.max_opening, *finger, span, width, depth)

    def axes(self, approach_axis: str) -> Floats:
        """Rows: the closing, sideways and approach directions, in the link's frame."""
        closing, approach = np.eye(3)[[AXES.index(self.closing_axis), AXES.index(approach_axis)]]
        return np.array([closing, np.cross(approach, closing), approach])

    def link_poses(self, approach_axis: str, tips: Floats) -> Floats:
        """(n, 7) poses of the link, from (n, 4, 3) frames: three `axes`, and the tips' middle."""
        if not len(tips):
            return np.empty((0, 7))
        turns = Rotation.from_matrix(tips[:, :3].transpose(0, 2, 1) @ self.axes(approach_axis))
        return np.hstack([tips[:, 3] - self.fingertip * tips[:, 2], turns.as_quat()])

    def tip_frames(self, approach_axis: str, poses: Floats) -> Floats:
        """The inverse of `link_poses`."""
        if not len(poses):
            return np.empty((0, 4, 3))
        turns = Rotation.from_quat(poses[:, 3:]).as_matrix()
        axes = self.axes(approach_axis) @ turns.transpose(0, 2, 1)
        return np.concatenate([axes, (poses[:, :3] + self.fingertip * axes[:, 2])[:, None]], axis=1)


def read_hand(path: Path) -> dict[str, Any]:
    """The fields of a store's schema that a hand's YAML file gives."""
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
    try:
        # YAML reads 8e-2 as text.
        if not isinstance(value, bool) and least <= float(value) <= _LARGEST:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} has {value!r}; it must be in metres, from {least} to {_LARGEST}.")
