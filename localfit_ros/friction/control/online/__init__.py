"""Measured effort against the model, in the loop: the checks, the misfit alarm and the learner."""
