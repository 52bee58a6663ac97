"""Friction calibration: move an arm, record the motion, and fit and validate a friction model.

Only the module `live` imports ROS.
"""
