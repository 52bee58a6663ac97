"""Local regression, classification and outlier detection on plain arrays.

The estimators are imported on first use, as scikit-learn is slow to import and no node uses it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from localfit_ros.learn.estimators.knn import *  # noqa: F403
    from localfit_ros.learn.estimators.outliers import DistanceGate as DistanceGate
    from localfit_ros.learn.estimators.outliers import Gated as Gated
    from localfit_ros.learn.estimators.regressors import *  # noqa: F403
    from localfit_ros.learn.lwpr.regressor import LWPRRegressor as LWPRRegressor
else:  # This is hidden from type checkers, which would otherwise accept any name.
    _MODULES = {
        "DistanceGate": "estimators.outliers",
        "Gated": "estimators.outliers",
        "KernelRegressor": "estimators.regressors",
        "LWPRRegressor": "lwpr.regressor",
        "LocalLinearRegressor": "estimators.regressors",
        "NeighbourClassifier": "estimators.knn",
        "NeighbourRegressor": "estimators.knn",
        "SmoothingSpline": "estimators.regressors",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
