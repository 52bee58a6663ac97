"""The shipped nodes in closed loop with Gazebo Harmonic."""
