# One way to take hold of an object.

geometry_msgs/Pose pose  # Of the store's gripper link, in the object's frame.
float64 opening          # Between the fingers, in metres. Zero if not known.
Features features        # The store's grasp features, if it has any.
