"""Calibration of a live arm: move it, record, fit and check. Only `live` imports ROS."""
