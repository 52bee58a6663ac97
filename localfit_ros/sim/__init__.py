"""The package's real nodes, run in closed loop with Gazebo Harmonic."""
