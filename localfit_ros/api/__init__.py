"""The top-level functions of `localfit_ros`, which fit models to logs and load saved models."""
