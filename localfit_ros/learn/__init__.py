"""Local learning: arrays in, arrays out.

The estimators load on first use, because scikit-learn is slow to import and nodes do not need it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from localfit_ros.learn.classifier import NeighbourClassifier as NeighbourClassifier
    from localfit_ros.learn.gated import Gated as Gated
    from localfit_ros.learn.lwpr.regressor import LWPRRegressor as LWPRRegressor
    from localfit_ros.learn.outliers import DistanceGate as DistanceGate
    from localfit_ros.learn.regressors import KernelRegressor as KernelRegressor
    from localfit_ros.learn.regressors import LocalLinearRegressor as LocalLinearRegressor
    from localfit_ros.learn.regressors import NeighbourRegressor as NeighbourRegressor
    from localfit_ros.learn.regressors import SmoothingSpline as SmoothingSpline
else:  # Hidden from type checkers, which would otherwise accept any name.
    _MODULES = {
        "DistanceGate": "outliers",
        "Gated": "gated",
        "KernelRegressor": "regressors",
        "LWPRRegressor": "lwpr.regressor",
        "LocalLinearRegressor": "regressors",
        "NeighbourClassifier": "classifier",
        "NeighbourRegressor": "regressors",
        "SmoothingSpline": "regressors",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
