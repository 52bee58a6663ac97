"""The tuned constants of importing, merging and pruning."""

# A quaternion that was computed from roll, pitch and yaw, and a position that was moved into its
# cloud's support frame, no longer show how they were rounded. These errors allow for angles with
# two decimals (in quaternion units) and positions with three (in metres).
QUATERNION_ERROR, POSITION_ERROR = 0.0075, 0.001

# A number whose last digit is this many times coarser than in the matching row has lost three
# digits. Unlike one or two trailing zeros, that does not happen by chance.
CLEARLY_ROUNDED = 500

# To find duplicates, each incoming row is compared with this many of the nearest distinct stored
# rows, and each stored row with this many incoming ones.
COMPARED_NEIGHBOURS = 8

# A feature is reported as a likely leak if its area under the ROC curve is at least this, and if
# there are at least this many successes and this many failures. Fewer can be separated by luck.
LEAK_AUROC, LEAK_MIN_OUTCOMES = 0.98, 8

# A table is refused if more than this share of its successful grasps have nothing between the
# fingers. A few such rows are normal where the camera missed a thin part, but many mean a wrong
# frame or unit.
MAX_EMPTY_HOLDS = 0.25

# Pruning keeps up to this many failures since an object's last success, which is enough for the
# attempt history to show that a grasp has stopped working.
RECENT_SLIPS_KEPT = 6
