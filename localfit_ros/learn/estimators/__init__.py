"""Local regression and classification as scikit-learn estimators that tune themselves."""
