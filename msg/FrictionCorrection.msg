# Feedforward torque that a controller adds to its own. It is never the whole command.

uint8 ACTIVE=0        # The joint gets the whole correction, from a fresh reference.
uint8 AT_REST=1       # The joint is at rest, so it gets holding torque but no friction.
uint8 UNCORRECTED=2   # The model does not correct this joint.
uint8 DISABLED=3      # The correction was switched off through ~/enable.
uint8 STALE=4         # No joint state has arrived recently.
uint8 INVALID=5       # The input is missing or not a usable number.
uint8 GATED=6         # The distance gate has reduced the correction.
uint8 LIMITED=7       # The torque limit or the rate limit has reduced the correction.
uint8 ASSISTING=8     # There is no reference, and hand guiding cancels a share of friction.
uint8 NO_REFERENCE=9  # There is no reference, so friction is not corrected.

std_msgs/Header header                 # The stamp of the joint state that this answers.
builtin_interfaces/Duration valid_for  # Drop the correction this long after receiving it.
uint64 sender                          # A random id of the node. Follow one sender until its last correction expires.
string unit                            # The unit of effort: "N m", or "A" for motor current.
string[] name
float64[] effort
float64[] holding  # The part of effort that carries weight. On expiry, fade it out slowly.
float64[] trust    # 0 to 1: how near this joint is to the data that its model was fitted on.
uint8[] state      # One of the constants above.

# Where the joint states carry effort, the node compares it with the model while the arm moves.
bool model_fits   # False if effort keeps disagreeing with the model near its training data. /diagnostics says why.
float64[] misfit  # Recent RMS torque error divided by the fit's held-out error. It starts at 1, and the alarm is at 3.

# The payload beyond what the arm carried in the training logs. NaN until the estimate converges.
float64 payload_mass                # kg. Negative if a tool has been taken off.
float64 payload_uncertainty         # One standard deviation of the mass.
geometry_msgs/Point payload_centre  # m, in payload_frame. NaN too while the mass could be zero.
string payload_frame                # The link that the arm's last joint moves.
