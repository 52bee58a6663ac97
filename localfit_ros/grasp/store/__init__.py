"""The SQLite file that holds the grasps."""

from localfit_ros.grasp.store.grasp_store import GraspStore, all_or_nothing, store_exists

__all__ = ["GraspStore", "all_or_nothing", "store_exists"]
