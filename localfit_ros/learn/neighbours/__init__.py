"""Nearest-neighbour search, and the scaling and spacing that go with it."""
