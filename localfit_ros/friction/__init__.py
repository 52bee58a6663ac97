"""Friction correction: fit and apply the joint torque that a rigid-body model leaves out."""
