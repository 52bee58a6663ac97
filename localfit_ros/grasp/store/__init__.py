"""The SQLite file that holds the recorded grasp attempts."""

from localfit_ros.grasp.store.grasp_store import GraspStore, store_exists, write_changes

__all__ = ["GraspStore", "store_exists", "write_changes"]
