"""Nearest-neighbour search, input scaling, and limits on the distance to the training data."""
