"""The functions that `localfit_ros` exports: from files to a fitted model, and back."""
