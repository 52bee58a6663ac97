"""The distance gate, which measures how far an input is from the training data."""
