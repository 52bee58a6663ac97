"""Cross-validation of the success probabilities that a grasp store predicts."""
