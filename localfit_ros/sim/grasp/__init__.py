"""A simulated gripper learns where to pick objects up, and Gazebo decides which grasps hold."""
