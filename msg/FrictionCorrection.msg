# Torque to add to a controller's own. Never the whole torque.

uint8 ACTIVE=0        # The whole correction, from a fresh reference.
uint8 AT_REST=1       # Too slow for friction. Holding torque is still given.
uint8 UNCORRECTED=2   # The model has nothing for this joint.
uint8 DISABLED=3      # Switched off.
uint8 STALE=4         # No recent input.
uint8 INVALID=5       # The input is missing or not a usable number.
uint8 GATED=6         # Faded by the distance gate.
uint8 LIMITED=7       # Held back by the torque limit or the rate limit.
uint8 ASSISTING=8     # No fresh reference, and the parameter assist cancels a share of friction.
uint8 NO_REFERENCE=9  # No fresh reference, and no assist, so friction is not corrected.

std_msgs/Header header                 # The stamp of the joint state that this answers.
builtin_interfaces/Duration valid_for  # Drop the correction this long after receiving it.
uint64 sender                          # Random for each node. Follow one node until it expires.
string unit                            # Of effort: "N m", or "A" for a model of motor current.
string[] name
float64[] effort
float64[] holding  # The part of effort that carries weight. On expiry, fade it out slowly.
float64[] trust    # 0 to 1: how near this joint is to the data that its model was fitted on.
uint8[] state      # One of the constants above.

# Where the joint states carry effort, the node compares it with the model while the arm moves.
bool model_fits   # False once effort has stayed far from a trusted model. /diagnostics says why.
float64[] misfit  # Recent RMS error over the usual one. It starts at 1, and the alarm is at 3.

# What the arm carries beyond what was fitted. All are NaN until the motion has settled them.
float64 payload_mass                # kg. Negative if a tool has been taken off.
float64 payload_uncertainty         # One standard deviation of the mass.
geometry_msgs/Point payload_centre  # m, in payload_frame. NaN too while the mass could be zero.
string payload_frame                # The link that the arm's last joint moves.
