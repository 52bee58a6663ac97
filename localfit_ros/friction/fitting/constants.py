"""The tuned constants of the friction fit, each with its unit and its reason."""

import numpy as np

# --- How many rows each stage uses. More would add time to a fit, and nothing to its accuracy.

MAX_TRAINING_ROWS = 120_000  # For the final formulas and local fits.
MAX_SELECTION_ROWS = 20_000  # For choosing and scoring them by cross-validation.
MAX_REGRESSION_ROWS = 6000  # For identifying the whole arm, and kept in the model for its report.
MAX_CHECK_ROWS = 1500  # For a small regression on one joint, or a statistic of the poses.
ROWS_PER_SECOND = 20  # For estimating a payload.
MIN_ROWS = 30  # Fewer rows than this, in one direction, say nothing about a joint.
MIN_RUNS = 3  # With fewer logs, cross-validation holds out blocks of time and not whole logs.

# --- Thresholds that several stages share.

CLEARLY_BETTER = 1.1  # One explanation beats another if its error is this many times smaller.
RARE = 0.01  # A share of the rows that is small enough to ignore.
MIN_SYSTEMATIC_SHARE = 0.1  # Of an error's variance: the part that no number of rows averages out.

# --- Recovering the motion.

SPEED_WINDOW = 0.2  # Seconds over which speed is smoothed.
ACCELERATION_WINDOW = 0.1  # Seconds. In a longer window, the jerk at breakaway looks like friction.
DIFFERENCING_WINDOW = 0.06  # Seconds over which speed is derived from position.
MIN_SPEED = 0.005  # rad/s. A slower joint may be stuck, so its torque says nothing.
SPIKE_SIZE = 5.0  # A residual is a spike at this many times the size that is rarely exceeded,
SPIKE_JUMP = 8.0  # or at this many times the typical distance from the median of its neighbours.

# --- Whether time, position and velocity agree.

MAX_PERIOD = 0.21  # Seconds. Rows that are further apart cannot show friction.
POSITION_GLITCH = 0.05  # rad. A joint may seem to move this far because its encoder is coarse.
SPEED_TOLERANCE = 1.2  # Two speeds agree if they are within this factor.

# --- Delays.

MIN_DELAY = 0.002  # Seconds. A shorter delay is left as it is.
LONG_VELOCITY_DELAY = 0.01  # Seconds. A velocity that is later has probably been filtered.
MAX_VELOCITY_DELAY = 0.03  # Seconds. A velocity that is later is not used at all.
MAX_VELOCITY_LAG = 0.5  # Seconds. This is the longest lag that is searched for.
DELAY_PROBE = 0.025  # Seconds by which effort is shifted each way, to see which way fits better.
MAX_EFFORT_DELAY = 0.06  # Seconds. A longer delay in effort cannot be estimated reliably.

# --- How much motion a joint needs. A stroke is a movement in one direction. Within a few strokes
# speed follows position, so friction cannot be told from a wrong mass.

MIN_STROKES = 4
MIN_SECONDS = 4.0  # Seconds of motion, given that many strokes.
# Seconds of motion for a fit with no URDF. Its formula has extra terms for load and gravity, and
# with less motion they can make a joint worse than no correction.
MIN_SECONDS_WITHOUT_URDF = 8.0
AMPLE_SECONDS = 20.0  # Seconds of motion that are enough with fewer strokes.

# --- Whether effort matches gravity. A factor is the effort over the model's gravity torque.

ARM_FACTORS = 0.65, 2.0  # The range for a whole arm. Real arms give 0.85 to 1.5, as tools vary.
MIN_JOINT_FACTOR = 0.35  # The least for one joint.
GAIN_TOLERANCE = 0.25  # How far from 1 wrong masses can put the factor on every joint.
MAX_FACTOR_UNCERTAINTY = 0.15  # A factor is quoted if its uncertainty is within this share of it.
MATERIAL_SHARE = 0.15  # Of the largest gravity torque. A missing tool can explain a smaller error.
MAX_UNEXPLAINED_WEIGHT = 0.4  # The share of a joint's gravity torque that may have another shape.
FRICTION_LEAK = 0.3  # The share of friction that may differ by direction, and so look like weight.
NEGLIGIBLE_ERROR = 0.25  # A difference in squared error, in units of each joint's noise.
MAX_TILT = 10.0  # Degrees. A smaller tilt of the base is fitted, and a larger one is refused.
MOUNT_ANGLE_STEP = 15  # Degrees. Advice on the mounting prefers multiples of this.

# --- Identification's priors. Each is one standard deviation.

# A share of a body's mass and inertia. For its centre of mass, it is half this share of its size.
MASS_PRIOR = 0.25
MIN_LINK_SIZE = 0.05  # m. This is the size of a link whose URDF gives it none.
TOOL_MASS = 0.06  # Of the arm's mass: a tool that the URDF leaves out.
TOOL_SIZE = 0.12  # m from the last link's centre to that tool's.
TILT_PRIOR = 0.05  # rad, for an arm whose base is tilted at all.
SPRING_PRIOR = 3.0  # Times the joint's RMS residual torque, for a joint that has a spring at all.
FREE_PRIOR = 10.0  # Times that torque, which is so wide that the data alone decides.
# Small friction effects: the difference between directions and a bearing's friction, as shares of
# the joint's friction, and the friction torque per unit of load.
MINOR_FRICTION = 0.15
RIPPLE_PRIOR = 0.02  # Of friction: how much a cable or a gear may vary the torque with position.
STRIBECK_WIDTHS = 0.05, 0.2  # Of the top speed: the widths of the two bumps in friction near rest.

# --- Identification's regression.

ROBUST_ROUNDS = 4  # The rows are weighted again this many times.
LASTING_ERROR = 16  # Observations over which an error is summed, to see whether it averages out.
MIN_LOG_BAYES_FACTOR = 5.0  # A spring or a tilt needs this evidence, which is "very strong".
# The largest torque offset, in prior standard deviations, that the URDF's masses may use when they
# are compared with the identified masses.
MAX_OFFSET = 2.0
MOTION_REACH = 2.0  # Inertial torque grows up to this many times the fitted motion, and no further.
INERTIA_MARGIN = 1e-7  # Added to each pseudo-inertia, so that a body stays possible when rounded.

# --- Loads that change within the logs.

LOAD_ROUNDS = 15  # The loads and the arm are fitted in turn this many times.
MIN_LOAD_GAIN = 1.6  # A changing payload must divide two joints' mean errors by this.
MIN_UNLOADED_SHARE = 0.15  # The share of the rows that must remain.

# --- Shared motors.

MIN_MOTOR_GAIN = 2.0  # A motor must divide its two joints' squared error by this.
MAX_GEAR_RATIO = 10.0  # Ratios are searched from the inverse of this, up to this.
MOTOR_REVERSAL_WIDTHS = 0.003, 0.01, 0.03  # rad/s over which a motor's friction may reverse.

# --- Choosing each joint's model. A gain is a share of the held-out error.

MIN_GAIN = 0.015  # What new masses, more terms or a local fit must gain.
MIN_POSITION_GAIN = 0.05  # A local fit in position needs more, as it can memorise a path.
MIN_OTHER_SPEED_GAIN = 0.3  # So does another joint's speed, which can stand in for the run.
BANDWIDTHS = tuple(0.02 * 2**doublings for doublings in range(5))  # Shares of an input's range.
MIN_NOISY_BANDWIDTH = 0.08  # A narrower kernel in acceleration or load learns the servo's noise.
MIN_SIGNAL_SPAN = 0.1  # In SI units. Friction cannot plausibly change over a smaller range.
MIN_SENSOR_SPAN = 1.0  # The same for a sensor such as temperature, in its own unit.
SMOOTHING_TIE_BREAK = 0.1  # The power to which a filter's error in acceleration counts against it.
REPEAT_WINDOW = 3.0  # Seconds of motion that are compared, to tell whether a motion repeats.
REPEAT_TOLERANCE = 0.04  # Two such windows match within this share of the motion's spread.

# --- What the node gets.

HEADROOM = 1.5  # The torque limit, over the largest correction in the training data.
MIN_EXPECTED_ERROR = 0.02  # Of the torque limit. A smaller error is never a cause for alarm.
PAYLOAD_WINDOW = 10.0  # Seconds of motion for which the smallest detectable payload is reported.

# --- Choosing an excitation motion.

LONG_STROKE = 0.9  # A candidate's long strokes go at least this share of the way to a bound.
SHORT_STROKE_SHARES = np.linspace(0, 0.75, 6)  # The share of brief strokes in each candidate.
