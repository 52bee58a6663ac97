"""Identification: the bodies, shared motors and friction coefficients of the whole arm."""
