"""The objects: a light handle along x, with a heavier head at its +x end."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

# What a camera can measure, and its range in metres. Mass and balance are hidden.
SIZES = {"handle_length": (0.2, 0.45), "head_length": (0.015, 0.06), "thickness": (0.025, 0.035)}

_WOOD, _ALUMINIUM = 700.0, 2700.0  # kg/m³.
_DENSITY_SPREAD = 0.15  # So two mallets that look alike do not balance alike.
_HEAD_SPAN = 2.5  # Thicknesses.
_CAMERA_NOISE = 0.0005  # Metres.


class Block(NamedTuple):
    """A solid box on the x axis."""

    x: float
    size: tuple[float, float, float]
    density: float

    @property
    def mass(self) -> float:
        return self.density * self.size[0] * self.size[1] * self.size[2]


@dataclass(frozen=True)
class Mallet:
    """Its origin is where the handle meets the head, so grasps have negative x."""

    handle_length: float
    head_length: float
    thickness: float
    handle_density: float = _WOOD
    head_density: float = _WOOD

    @property
    def sizes(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in SIZES}

    @property
    def blocks(self) -> tuple[Block, Block]:
        """The handle and the head."""
        handle, head, side = self.handle_length, self.head_length, self.thickness
        return (
            Block(-handle / 2, (handle, side, side), self.handle_density),
            Block(head / 2, (head, _HEAD_SPAN * side, side), self.head_density),
        )

    @property
    def mass(self) -> float:
        return sum(block.mass for block in self.blocks)

    @property
    def balance(self) -> float:
        """The x of the centre of mass."""
        return sum(block.x * block.mass for block in self.blocks) / self.mass

    def seen(self, random: np.random.Generator) -> "Mallet":
        """What a camera makes of it: the shape, with noise, and all of one material."""
        return Mallet(*random.normal(list(self.sizes.values()), _CAMERA_NOISE).tolist())


def random_mallet(random: np.random.Generator) -> Mallet:
    sizes = [random.uniform(*limits) for limits in SIZES.values()]
    densities = random.uniform(1 - _DENSITY_SPREAD, 1 + _DENSITY_SPREAD, 2) * (_WOOD, _ALUMINIUM)
    return Mallet(*sizes, *densities.tolist())


def oversized(mallet: Mallet) -> list[Mallet]:
    """For each size, this mallet with that size at twice the top of its range."""
    return [replace(mallet, **{name: 2 * top}) for name, (_, top) in SIZES.items()]
