"""Tuning the vote, and scoring it on held-out objects."""
