"""A Gazebo simulation in which grasp memory learns from a gripper's attempts to lift objects."""
