"""Cross-validation of a grasp store's hold probabilities."""
