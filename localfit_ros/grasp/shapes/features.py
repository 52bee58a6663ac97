"""The object and grasp features that are measured on point clouds.

Grasp stores save these features, so their meaning must not change.
"""

from typing import NamedTuple

# The object's sizes in metres. None depends on how the object is turned on its support.
DESCRIPTOR = ("length", "width", "height", "footprint_size", "mean_height", "diagonal_size")


class Shape(NamedTuple):
    """The features of one grasp: the object's geometry where the gripper's fingers close on it.

    Lengths are in metres. A face is the side of the object that one finger's pad meets.
    """

    gap: float  # The width between the fingers. Zero if nothing is there.
    depth: float  # From the tips to the shallower of the two contacts.
    contact: float  # The share of a pad that touches the object, for the pad that touches less.
    wedge: float  # The slope at which the two faces meet, across the pads.
    twist: float  # The slope that the two faces share, across the pads.
    taper: float  # The slope at which the object narrows towards the palm.
    overhang: float  # How far to one edge of the pads the contacts are, from 0 to 1.
    unseen: float  # How far an open fingertip reaches into space that the camera could not see.
    clearance: float  # Between the open fingers and the object. Negative if it collides.
    off_centre: float  # The distance from the middle of the gap to the middle of the gripper.
    lever: float  # The lever arm of the centre of volume about the closing axis.
    side_lever: float  # The lever arm about the horizontal axis perpendicular to the closing axis.
    hang: float  # The height of the contacts above the centre of volume.
    tilt: float  # The angle of the approach from straight down, in radians.
    bulk: float  # The cube root of the object's volume.


FEATURES = Shape._fields
