"""Runs the real nodes in an isolated ROS graph, for the demo, the simulations and the tests."""
