"""What runs in the control loop. Nothing here fits a model offline."""
