"""Joint states, trajectories, and motions that excite an arm."""
