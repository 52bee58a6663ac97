"""The SQLite file that holds the grasps."""

from localfit_ros.grasp.store.grasp_store import GraspStore

__all__ = ["GraspStore"]
