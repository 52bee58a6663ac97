"""Fits a friction model to recorded joint logs. Start reading at `fit.py`."""
