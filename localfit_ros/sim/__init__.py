"""Closed-loop simulations that test this package's ROS nodes against Gazebo Harmonic."""
