# A grasp that has held, placed on the object that was asked about.

string id                       # UUID of a stored attempt in which it held.
Grasp grasp                     # In the object's frame. Send this to ~/record after attempting it.
geometry_msgs/PoseStamped pose  # In the frame of the request's object_pose.
float64 hold_probability        # This field and the next two are what ~/predict_hold gives for this grasp.
float64 uncertainty
float64 optimistic
float64 cost                    # -log(hold_probability): lower is better.
uint32 holds                    # How often the grasp held on this object, or on the similar object if it is new to this one.
uint32 slips                    # How often it slipped.
