"""A gripper, and generated objects to pick: boxes, cans, balls, rods, mallets and brackets."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.arrays import Floats
from localfit_ros.grasp.hand import Hand
from localfit_ros.grasp.schema import Schema

# The size of a Franka Hand.
HAND = Hand(
    0.08, 0.046, 0.022, 0.026, palm=(0.064, 0.208, 0.093), fingertip=0.113, closing_axis="y"
)
SCHEMA, SUPPORT = Schema().with_hand({"hand": HAND}), [0.0, 0.0, 1.0, 0.0]

_WOOD, _STEEL = 600.0, 7800.0  # kg/m³
_RING = np.exp(1j * np.linspace(0, math.tau, 32, endpoint=False))
_LATITUDES = np.linspace(-math.pi / 2, math.pi / 2, 17)


class Piece(NamedTuple):
    """One convex part of an object: a box, a ball, an upright cylinder or a rod along x."""

    kind: str
    size: tuple[float, float, float]  # Of its bounding box, in metres.
    x: float = 0.0
    y: float = 0.0
    density: float = _WOOD

    @property
    def centre(self) -> Floats:
        """The piece's centre, as x, y, z in metres in the object's frame. Pieces rest on z = 0."""
        return np.array([self.x, self.y, self.size[2] / 2])

    @property
    def mass(self) -> float:
        """The piece's mass in kilograms."""
        share = {"box": 1.0, "ball": math.pi / 6}.get(self.kind, math.pi / 4)
        return self.density * share * math.prod(self.size)

    def corners(self) -> Floats:
        """Return points, (n, 3) in the object's frame, whose convex hull is the piece."""
        if self.kind == "box":
            unit = np.array(list(product((-1, 1), repeat=3)))
        else:
            levels = [(math.cos(one), math.sin(one)) for one in _LATITUDES]
            levels = levels if self.kind == "ball" else [(1.0, -1.0), (1.0, 1.0)]
            unit = np.array([(r * p.real, r * p.imag, z) for r, z in levels for p in _RING])
        unit = unit[:, ::-1] if self.kind == "rod" else unit
        return np.asarray(unit * self.size / 2 + self.centre)


class Placed(NamedTuple):
    """A generated object, made of convex pieces, that rests on a table whose top is at z = 0.

    `kind` is the object's type, such as "mallet", and `yaw` is its rotation about z in radians.
    """

    kind: str
    pieces: tuple[Piece, ...]
    yaw: float = 0.0

    def parts(self) -> list[Floats]:
        """Return each convex piece's vertices in the table's frame, as (n, 3) arrays in metres."""
        turn = Rotation.from_euler("z", self.yaw)
        return [turn.apply(piece.corners()) for piece in self.pieces]

    def balance(self) -> Floats:
        """Return the object's centre of mass, in the table's frame."""
        centres, masses = zip(*((piece.centre, piece.mass) for piece in self.pieces), strict=True)
        return np.asarray(Rotation.from_euler("z", self.yaw).apply(np.average(centres, 0, masses)))


Draw = Callable[[float, float], float]  # Returns a random length between two bounds.


def _box(draw: Draw) -> list[Piece]:
    return [Piece("box", (draw(0.04, 0.16), draw(0.02, 0.065), draw(0.02, 0.09)))]


def _can(draw: Draw) -> list[Piece]:
    return [Piece("cylinder", (width := draw(0.03, 0.066), width, draw(0.03, 0.14)))]


def _ball(draw: Draw) -> list[Piece]:
    return [Piece("ball", (width := draw(0.025, 0.066), width, width))]


def _rod(draw: Draw) -> list[Piece]:
    return [Piece("rod", (draw(0.08, 0.25), width := draw(0.018, 0.05), width))]


def _mallet(draw: Draw) -> list[Piece]:
    """Return the two boxes that form a mallet: a wooden handle and a steel head.

    The head moves the centre of mass far from where the shape alone suggests. `draw` returns a
    random length in metres between two bounds.
    """
    handle, head, side = draw(0.2, 0.3), draw(0.02, 0.03), draw(0.024, 0.032)
    return [
        Piece("box", (handle, side, side), -head / 2),
        Piece("box", (head, 2.5 * side, side), handle / 2, density=_STEEL),
    ]


def _bracket(draw: Draw) -> list[Piece]:
    long, short = draw(0.1, 0.16), draw(0.06, 0.1)
    side, height = draw(0.02, 0.035), draw(0.02, 0.05)
    return [
        Piece("box", (long, side, height)),
        Piece("box", (side, short, height), (long - side) / 2, (short + side) / 2),
    ]


KINDS = {one.__name__[1:]: one for one in (_box, _can, _ball, _rod, _mallet, _bracket)}


def random_object(random: np.random.Generator, kind: str = "") -> Placed:
    """Return an object to grasp, with a random size and a random rotation on the table.

    `kind` is "box", "can", "ball", "rod", "mallet" or "bracket". If empty, it is chosen at random.
    """
    kind = kind or str(random.choice(list(KINDS)))
    return Placed(kind, tuple(KINDS[kind](random.uniform)), random.uniform(0, math.tau))
