"""Identifies the whole arm at once: its link masses, springs, shared motors and friction."""
