"""Grasp memory: stores past grasp attempts, and predicts from them which grasps will succeed."""
