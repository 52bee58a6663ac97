"""Excite, record, fit and check on a live arm. Only `live` knows of ROS."""
