"""The control step: from joint states to a safe torque correction. Start at `step.py`."""
