"""The tuned constants of the control step and of online learning, with their units and reasons.

Several constants are multiples of a joint's "expected error", which is the RMS torque error that
the joint had on held-out data when its model was fitted.
"""

# Reading inputs

# A velocity in rad/s, or an acceleration in rad/s², that is beyond this is a sensor fault.
LARGEST_RATE = 1e3
# Seconds for which a slow sensor's reading, such as a temperature, stays valid.
SENSOR_TIMEOUT = 60.0
# Time constants of the acceleration filter in seconds, of which a fit chooses one for each joint.
# A short one passes noise on to the motor, and a long one lags.
SMOOTHINGS = (0.04, 0.02, 0.01)
# The time constant, in seconds, of the filter that takes velocity from position.
SPEED_SMOOTHING = min(SMOOTHINGS)
# rad/s. A slower joint may be sticking, so it counts as at rest in scores, checks and learning.
SLOW_SPEED = 0.02

# Limiting torque

# Seconds in which friction and inertia torque fade out once their input has failed.
MOTION_FADE_TIME = 0.1
# Seconds. After a control step this long, every ramp has finished and no rate limit applies.
LONG_STEP = 1e3
# The friction of a poor gearbox, as a share of its load. Hand guiding assumes that friction falls
# this steeply below the lightest load in the training data.
GEARBOX_FRICTION = 0.2
# Joints count as coupled if this share of one's friction depends on the other's velocity.
COUPLED_SHARE = 0.1
# `add_rigid_body` tests only joints whose gravity torque is this many times their friction and
# inertia torque. With less, friction could hide half of the weight.
CLEAR_WEIGHT = 2.0
# Where the URDF has no effort limit, the torque limit is this multiple of the largest needed.
HEADROOM = 2.0
# The largest gap, in rad and in m, between the arm and a trajectory's first point. An arm that
# has sagged under gravity is well within both.
LARGEST_START_ANGLE, LARGEST_START_DISTANCE = 0.1, 0.02

# Checking measured effort

# Seconds of motion that count as one independent observation. A fault must last this long to be
# confirmed, and effort is averaged over blocks of this length to estimate a payload.
BLOCK = 0.25
# Seconds of motion over which errors are averaged, to judge the model or an effort's gain.
MEMORY = 2.0
# Seconds needed to detect a payload or a reversal, and in which learned torque fades in or out.
RESPONSE_TIME = 1.0
# A value of this many standard deviations, or expected errors, is too large to be noise.
CLEAR_ERROR = 4.0
# The error ratios at which the model is reported as no longer fitting, and as fitting again.
ALARM, ALL_CLEAR = 3.0, 2.0
# Below this trust the input is far from the training data, so a large error is no surprise.
LOW_TRUST = 0.5
# Effort is implausible above this many times the largest effort in the training logs.
OVERLOAD = 10.0
# Effort that has less than this share of the arm's gravity torque does not include gravity.
LEAST_GRAVITY = 0.25
# The range of gains, of measured over expected effort, that wear or a payload can cause.
LOWEST_GAIN, HIGHEST_GAIN = 0.55, 1.7
# The standard deviation of the expected effort, in expected errors, that can reveal a gain.
LEAST_SWING = 1.5
# The share of the error's variance that a gain outside that range must explain to be a fault.
EXPLAINED_BY_GAIN = 0.85
# Learning pauses while any gain leaves less than this share of the squared error. A wrong torque
# constant leaves far less, and a payload leaves more.
LEFT_BY_GAIN = 1 / 3

# Estimating a payload

# The seconds of motion that an estimate needs, and the most that it uses.
SHORTEST_WINDOW, LONGEST_WINDOW = 4.0, 15.0
# A mass is reported as present once it is this many standard deviations from zero.
CLEAR_MASS = 3.0
# The prior standard deviation of a payload's centre, in m from the origin of its link.
PAYLOAD_REACH = 0.25
# The prior standard deviation of a change in friction, as a share of the fitted friction: between
# a cold arm and a warm one, and after wear.
FRICTION_CHANGE, WEAR = 0.1, 1.0
# The share of the expected error that is a lasting bias, which averaging does not remove.
BIAS_SHARE = 0.25
# One explanation of the effort beats another if it lowers the squared error, in units of the
# noise, by this much. A change of payload must lower it by the square of this.
PREFERRED = 4.0
# The mean squared error, in units of the noise, that a payload may leave on any joint.
ALLOWED_ERROR = 2.0
# The fastest change of the residual torque, in expected errors per second. Beyond it is a spike.
FASTEST_CHANGE = 100.0
# The share of a payload's torque that its own inertia and torque constants may leave unexplained.
PAYLOAD_MODEL_ERROR = 0.15
# The share by which a measured torque may be biased, and so any mass or coefficient found from it.
TORQUE_ACCURACY = 0.03
# An estimate has converged once its standard deviation is below this share of its mass, or below
# this share of the smallest detectable payload. A smaller difference is no change of payload.
CONVERGED_SHARE, CONVERGED_SHARE_OF_SMALLEST = 0.08, 0.6

# Learning with LWPR

# The width of a receptive field in rad. Torque errors vary with pose about as gently as a sine.
FIELD_WIDTH = 1.0
# How far apart the two directions of a joint are in LWPR's input space, in the same rad.
DIRECTION_DISTANCE = 0.15
# The forgetting factor for each update, and the least seconds between updates. With a fixed
# period, forgetting does not depend on the rate of the joint states.
FORGETTING, UPDATE_PERIOD = 0.998, 0.009
# The ridge penalty on LWPR's slopes, which would otherwise fit noise.
RIDGE = 0.1
# LWPR's prediction fades to zero as the activation of its nearest field falls below this.
FULL_COVERAGE = 0.1
# Seconds. A large error that lasts longer is a change in the arm, and not a collision.
LONGEST_COLLISION = 0.5
# The mean error, in expected errors, that a model has when nothing touches the arm.
ORDINARY_BIAS = 0.5
