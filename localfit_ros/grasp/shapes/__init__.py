"""Proposes ranked grasps for one object's point cloud.

Candidate grasps are generated from the object's geometry, and ranked using recorded attempts.
"""
