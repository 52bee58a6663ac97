"""A gripper learns where to pick up mallets. Gazebo decides which grasps hold."""
