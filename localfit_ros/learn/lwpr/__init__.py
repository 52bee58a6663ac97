"""Locally weighted projection regression, after Vijayakumar, D'Souza and Schaal (2005).

Only `regressor` needs scikit-learn. docs/estimators.md derives the updates.
"""
