"""A simulated arm with joint friction, which is recorded, fitted and then corrected."""
