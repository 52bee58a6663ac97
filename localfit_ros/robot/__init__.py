"""Joint states, trajectories, calibration motions and rigid-body dynamics, without ROS."""
