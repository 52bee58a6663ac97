# One way to take hold of an object.

geometry_msgs/Pose pose  # The pose of the gripper's link, in the object's frame.
float64 opening          # The distance between the fingers, in metres. Zero if not known.
Features features        # The store's grasp features, if it has any.
