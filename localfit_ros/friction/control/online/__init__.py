"""Compares measured effort with the model while the arm runs, and learns from the difference."""
