"""Friction correction: the torque that a rigid-body model leaves out."""
