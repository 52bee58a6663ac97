# A grasp that the gripper can reach without collision, on the request's point cloud.

string RECALLED=recalled  # The grasp has held on this object before.
string SAMPLED=sampled    # The grasp has never held on this object, and is scored from similar grasps.
string GUESS=guess        # The grasp is scored by geometry alone, because the store has too few attempts.

string proposal_id              # Send this to ~/record after attempting it.
geometry_msgs/PoseStamped pose  # The pose of the gripper's link, in the cloud's frame.
float64 opening                 # The object's width between the fingers, in metres.
float64 pre_opening             # Open exactly this wide on the way in, as the collision check assumed.
float64 hold_probability        # The predicted success probability.
float64 cost                    # -log(hold_probability): lower is better.
bool holds                      # True if it is likelier to hold than to slip, and not a guess.
string source                   # One of the constants above.
