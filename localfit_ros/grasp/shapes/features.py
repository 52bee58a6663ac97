"""The features that are measured on point clouds. Stores keep them, so their meaning is fixed."""

from typing import NamedTuple

# The object's sizes in metres. None depends on how the object is turned on its support.
DESCRIPTOR = ("length", "width", "height", "footprint_size", "mean_height", "diagonal_size")


class Shape(NamedTuple):
    """The shape between the fingers. Lengths are in metres."""

    gap: float  # The width between the fingers. Zero if nothing is there.
    depth: float  # From the tips to the shallower of the two contacts.
    contact: float  # The share of the emptier pad that touches.
    wedge: float  # The slope at which the two faces meet, across the pads.
    twist: float  # Their common slope.
    taper: float  # The slope at which they narrow towards the palm.
    overhang: float  # How far to one edge of the pads the contacts are, from 0 to 1.
    unseen: float  # How far an open fingertip reaches into the camera's shadow.
    clearance: float  # Between the open fingers and the object. Negative if it collides.
    off_centre: float  # From the middle of the gap to that of the hand.
    lever: float  # Of the centre of volume about the closing axis.
    side_lever: float  # About the level axis across that.
    hang: float  # The height of the contacts above the centre of volume.
    tilt: float  # Of the approach from straight down, in radians.
    bulk: float  # The cube root of the object's volume.


FEATURES = Shape._fields
