# A grasp that the hand can reach, on the cloud that was asked about.

string RECALLED=recalled  # It has held on this part.
string SAMPLED=sampled    # New to this part, and judged by its shape.
string GUESS=guess        # Judged by shape alone, as the store has too few attempts.

string proposal_id              # Send this to ~/record after attempting it.
geometry_msgs/PoseStamped pose  # Of the hand's link, in the cloud's frame.
float64 opening                 # The object's width between the fingers, in metres.
float64 pre_opening             # Open exactly this wide on the way in, as the collision check assumed.
float64 hold_probability        # The predicted success probability.
float64 cost                    # -log(hold_probability): lower is better.
bool holds                      # True if it is likelier to hold than to slip, and not a guess.
string source                   # One of the constants above.
