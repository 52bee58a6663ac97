"""The three ROS nodes: friction_correction, grasp_memory and distance_gate.

Each node converts incoming messages to plain values, calls the ROS-free part of this package, and
publishes the result.
"""
