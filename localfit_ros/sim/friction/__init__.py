"""An arm with joint friction, which is excited, fitted and then corrected."""
