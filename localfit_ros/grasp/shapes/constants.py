"""The tuned constants for cleaning a point cloud, sampling grasps on it, and registering it.

Lengths are in metres. The constants that define a stored grasp feature are in `contact.py`, because
they are part of the file format and cannot be tuned.
"""

# --- What a depth camera can resolve ---

# The finest detail that is kept. It is the side of a voxel, the least gap that the gripper keeps
# from the object and the support, and the least tolerance of registration.
RESOLUTION = 0.002
# The thickness of the noise around a measured surface. Points this near to the support belong to
# it, and anything thinner than this is a sheet of flying pixels and not a part to grasp.
SURFACE_NOISE = 0.003
# The uncertainty of a surface that was guessed or coarsely thinned: a hidden wall or an obstacle.
GUESSED_SURFACE_ERROR = 0.006
# The smallest length that matters to a gripper. It is the spacing of the points on a guessed wall,
# the shallowest grasp, and the distance within which an obstacle's point belongs to the object.
COARSE_STEP = 0.004

# --- Cleaning a cloud ---

# A cloud is sampled down to the first number of points, and then thinned to the second. These
# bound the time that a proposal takes.
MAX_SAMPLED_POINTS, MAX_THINNED_POINTS = 60_000, 2200
# The neighbours that give a point its normal. A separate cluster with fewer points is noise.
NEIGHBOURS = 10
# A point is a stray if its neighbours are this many times farther away than is typical.
STRAY_DISTANCE = 3.0
# The widest gap that one object can show, between two clusters of its points or above its support.
MAX_GAP = 0.05
# A second object, or an object's sides, count as seen if they have this share of the points.
SEEN_SHARE = 0.15
# A surface faces sideways if the upward component of its unit normal is less than this.
SIDEWAYS_NORMAL = 0.3

# --- Guessing the hidden side ---

# The near side is searched for this far from a hidden edge, and is mirrored this far beyond it.
# Together they cover any round object that a gripper can span.
MAX_MIRRORED_DEPTH, MAX_BULGE = 0.13, 0.025
# Surface that is lower than this share of an edge's height is a separate shape, and not mirrored.
MIN_MIRRORED_HEIGHT = 0.35
# A view shows only an upright face if this share of its points face sideways, and no more than the
# second share of its footprint lies inside the footprint's outline.
FACADE_SIDEWAYS_SHARE, FACADE_INTERIOR_SHARE = 0.8, 0.25

# --- Sampling grasps ---

# The gripper's rotations in half a turn about the requested approach, and the other approaches in a
# full turn about the vertical. Those other approaches are tilted in steps of the same angle.
ROTATIONS, BEARINGS = 18, 8
# The most candidates along the requested approach and along the others. These bound the time.
MAX_ON_AXIS, MAX_OFF_AXIS = 700, 300
# The gripper moves sideways in steps of POSITION_TOLERANCE, but takes at most this many steps.
MAX_SIDEWAYS_STEPS = 30
# Besides going as deep as it can, the gripper tries this depth, which suits a narrow top, and twice
# this depth, which suits the cap of a ball that is wider than the gripper opens.
SHALLOW_DEPTH = 0.012

# --- Checking grasps ---

# The length of the straight approach that is checked against obstacles.
APPROACH_LENGTH = 0.15
# Two faces are flat and parallel if their slopes are less than the first number, and they touch the
# second share of each pad. The fingers may pass closer to such faces, which hide no bulge.
FLAT_SLOPE, FLAT_CONTACT = 0.2, 0.15
# An obstacle that ends within this height above the object is taken to stand on the support.
# Anything higher may be a shelf or the arm, with free space beneath it.
STANDING_HEIGHT = 0.1

# --- Registration ---

# The initial rotations in a full turn, and how many of the best are refined.
INITIAL_ROTATIONS, REFINED_ROTATIONS = 24, 8
# The points of a stored view that the rough and the fine stage use, and the iterations of each.
ROUGH_POINTS, FINE_POINTS, ITERATIONS = 60, 400, 7
# The cells of the lookup grid across the object, and the radius in cells that each point fills.
GRID_CELLS, GRID_REACH = 48, 3
# A point costs 0 on a measured surface, this much on a guessed wall, and 1 far from both.
WALL_COST = 0.05
# A stored view fits if the mean cost of its points is less than this.
MAX_FIT_COST = 0.24
# When fits are compared, this is added to the cost for each point that lies outside the object.
OUTSIDE_COST = 4.0
# A fit that costs this much more than the best is 1/e times as likely. One that is less likely than
# the second number is dropped.
COST_SCALE, MIN_FIT_ODDS = 0.015, 0.08
# Two fits are the same if their rotations differ by less than this, in radians.
SAME_ROTATION = 0.2
