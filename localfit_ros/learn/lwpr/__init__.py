"""Locally weighted projection regression (LWPR), after Vijayakumar, D'Souza and Schaal (2005).

The model is a set of receptive fields. Each is a Gaussian region of the input space with its own
linear model, and a prediction blends the fields that cover the query. docs/estimators.md derives
the update rules. Only `regressor` needs scikit-learn.
"""
