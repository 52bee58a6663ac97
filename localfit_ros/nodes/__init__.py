"""The three ROS nodes. Each converts a message, calls the library and publishes the result."""
