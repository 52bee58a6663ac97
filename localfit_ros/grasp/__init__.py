"""Grasp memory: what held, what slipped, and what that says about the next grasp."""
