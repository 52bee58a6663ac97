"""Read ROS 1 and ROS 2 bags, including those that a killed recorder left unfinished."""
