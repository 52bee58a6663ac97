"""Support for the demo, simulations and tests: an isolated ROS graph, and generated test data."""
