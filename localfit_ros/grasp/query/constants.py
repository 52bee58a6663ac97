"""The tuned constants for predicting grasp success, each with its unit and its reason.

A "tolerance" is a unit of distance: two objects, or two grasps, count as the same if they are at
most one tolerance apart. A grasp's "hold rate" is the share of its attempts that succeed.
"""

import numpy as np

# Tolerances (space.py).

POSITION_TOLERANCE = 0.005  # m. A gripper hardly notices a smaller shift.
ROTATION_TOLERANCE = 0.1  # rad. A gripper hardly notices a smaller rotation.
TOLERANCE_SHARE = 0.1  # Of a grasp feature's spread, or of the size of a small object.
LEAST_TOLERANCE_SHARE = 0.01  # Of a feature's magnitude, for a feature that hardly varies.
VIEW_NOISE = 1.5  # Tolerances. Two views of one object are seldom farther apart.
SMALLEST_SIZE = 0.02  # m. A camera measures a thinner part no better than one of this size.
OBJECT_WEIGHT = 3.0  # Object features count this much more, so a search finds the same object.
# A value that is this many times its column's usual value is an error. That catches millimetres in
# place of metres, but not an unusually heavy object.
GROSS_ERROR = 100.0
FEWEST_PAIRS = 30  # Fewer pairs of views than this do not show the camera's noise.
CLUSTER_RADII = np.geomspace(0.25, 5.0, 10)  # Tolerances. The sizes of cluster that are tried.
# Clusters are distinct if doubling the radius multiplies the number of pairs by at most this.
CLUSTER_GROWTH = 1.25
WORST_CAMERA = 0.004  # m. A larger spread in size is taken for a real difference between objects.

# The attempt history and calibration (history.py, scoring.py and drift.py).

SAME_PART = 2.0  # Tolerances. Unlabelled objects this close may be one part, badly measured.
MOST_SEARCHED = 256  # The objects or grasps that a search or a statistic compares, to bound cost.
RECENT_MEMORY = 10.0  # Attempts. A grasp's recent hold rate averages about this many.
MOST_ATTEMPTS = 128  # The latest attempts that an estimate of a hold rate uses.
PRIOR_ATTEMPTS = 1.2  # A grasp's prior is worth this many attempts of that grasp.
POOLED_ATTEMPTS = 4.0  # A prior for a whole object or cell is worth this many attempts.
LEAST_PROBABILITY = 0.02  # No prior is closer than this to 0 or 1, as any grasp can surprise.
CHANGE_PROBABILITY = 0.001  # That a grasp's hold rate changes between two of its attempts.
RATE_AFTER_CHANGE = 0.4  # The prior hold rate after a change, which is usually for the worse.
MOSTLY = 0.5  # A probability, a closeness or a weight of attempts above this counts as "yes".
WORSE_ODDS = (4.0, 32.0)  # Factors on the odds of a slip that drift tests for: wear, and a fault.
ALARM = 14.0  # A log likelihood ratio that luck reaches less than once in a million attempts.
ALL_CLEAR = 3.5  # The log likelihood ratio below which an alarm ends.
CHANGED = 8.0  # The log likelihood ratio that outdates a part's history: three unexpected slips.
RECENT_ATTEMPTS = 2000  # A part that is in none of this many attempts is no longer being picked.
LUCK = 1.5  # Standard deviations. Calibration ignores a smaller shortfall of holds.

# Building an index (index.py and forest.py).

# Fits use a sample of at most this many rows, and drift reports use the latest this many.
MOST_ROWS = 20_000
REBUILD_GROWTH = 1.1  # An index is fitted again when the store has grown by this factor.
LATE_REPORT = 600.0  # s. Arms that share a store may report this much out of order.
FEWEST_TREES, MOST_TREES = 24, 128  # A large store has fewer trees, as each one costs more.
SMALL_STORE = 3000  # Distinct grasps. Up to this many, the forest has the most trees.
LEFT_OUT = 3  # Each tree is grown without one object in this many, to test it on those.
LEAF_SIZE = 2  # The fewest grasps in a leaf. Tuning it gained nothing on real data.
MOST_PER_LEAF = 64  # Only this many of a leaf's newest grasps vote, to bound a query's cost.
SPLITS_TRIED = 40  # Random splits that are compared at each node.

# Matching and the prior, by features (matching.py, prediction.py and familiarity.py).

NEIGHBOURS = 12  # The nearest distinct grasps, among which a query looks for its own history.
# A query also checks this many of its object's latest grasps, which old ones could crowd out.
LATEST_GRASPS = 6
# Tolerances. The widths of the Gaussians by which similarity falls beyond the first tolerance.
OBJECT_FALLOFF, GRASP_FALLOFF = 0.5, 1.5
LEAST_CLOSENESS = 0.03  # A less similar grasp is left out of a query's history.
LOOK_ALIKE = 0.1  # Tolerances. A part with another label is told apart by this margin.
# A stored grasp of similarity c contributes at most 1 + this * c / (1 - c) attempts to a query.
BORROWED = 2.0
BORROWING_RISK = 0.05  # The share of its probability that a grasp loses for never having held.
USUAL_SLOPE, SLOPE_SPREAD = 0.7, 0.6  # The prior on the weight of the forest's log odds.
VOTE_SMOOTHING = 0.1  # The base rate's share in a forest's vote, so that none is certain.
# In units of the familiarity limit: the distance at which the prior starts to fade towards 0.5, and
# the further distance at which it has faded halfway.
FADE_START, FADE_WIDTH = 0.7, 0.45
# Standard deviations. The smallest familiarity limits, for objects and for grasps.
LEAST_LIMITS = 0.25, 0.5
ABSURD_GAP = 20.0  # Times the median gap between grasps. A wider one is an error of units.
FEW_EXAMPLES = 7  # With this many objects the familiarity limit is halved, and more with fewer.
MOST_RECALLED = 40  # The nearest objects that recall tries, or the grasps that it takes from views.
GOOD_ENOUGH = 0.95  # Exploration leaves alone a grasp that holds this often.
EXPLORATION = 1500.0  # Scales the bonus for exploring, which fades after about 8 straight slips.
SECOND_CHANCE = 40.0  # The bonus of a grasp that has held, so that bad luck does not retire it.

# Matching and the prior, for point clouds (the package `shapes`).

# The noise in a size between two views of a part: a share of the size, and a floor in metres.
SIZE_NOISE, LEAST_SIZE_NOISE = 0.03, 0.0005
FARTHEST_VIEW = 6.5  # In units of that noise. No view that is farther could be registered.
NEWEST_VIEWS, NEAREST_VIEWS = 14, 6  # Views that are registered, which takes most of the time.
# The most poses of earlier attempts that are transformed onto a new cloud, to bound the cost.
MOST_PLACEMENTS = 400
# m. Two grasps are similar within these offsets along the closing, sideways and approach axes.
GRASP_SHIFTS = np.array([0.012, 0.007, 0.008])
GRASP_TURN = 0.3  # rad. Two grasps whose axes differ by less are alike.
WEIGHT_SPREAD, CONSTANT_SPREAD = 0.4, 1.0  # Log odds by which a store may move the shape weights.
SHORTLIST = 150  # This many of the best sampled grasps are scored, and up to as many others.
HOPELESS = 0.1  # A sampled grasp that shape alone gives a lower probability is not offered.
MASS_OFFSETS = np.linspace(-0.4, 0.4, 11)  # Of a part's length: guesses at its centre of mass.
LEVER_COST = 200.0  # Log odds that are lost for each metre of lever on a heavy part.
SLIPPERINESS = np.linspace(-3.0, 1.5, 4)  # Guesses at the log odds that a part's surface adds.
AS_IT_LOOKS = 0.7  # The prior probability that a part's centre of mass is its centre of volume.
