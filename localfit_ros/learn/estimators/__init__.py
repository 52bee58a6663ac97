"""The scikit-learn estimators that `localfit_ros.learn` exports."""
