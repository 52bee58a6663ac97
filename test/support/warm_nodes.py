"""Importing this does the slow part of starting any node, for `forked.py` to fork from."""

from importlib import import_module

for name in "friction_correction", "distance_gate", "grasp_memory":
    import_module(f"localfit_ros.nodes.{name}")
import_module("numba").njit(lambda: 0)()  # Numba loads most of itself at its first call.
