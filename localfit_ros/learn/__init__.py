"""Local learning: arrays in, arrays out.

The estimators load on first use, because scikit-learn is slow to import and nodes do not need it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from localfit_ros.learn.estimators.classifier import NeighbourClassifier as NeighbourClassifier
    from localfit_ros.learn.estimators.gated import Gated as Gated
    from localfit_ros.learn.estimators.outliers import DistanceGate as DistanceGate
    from localfit_ros.learn.estimators.regressors import *  # noqa: F403
    from localfit_ros.learn.lwpr.regressor import LWPRRegressor as LWPRRegressor
else:  # Hidden from type checkers, which would otherwise accept any name.
    _MODULES = {
        "DistanceGate": "estimators.outliers",
        "Gated": "estimators.gated",
        "KernelRegressor": "estimators.regressors",
        "LWPRRegressor": "lwpr.regressor",
        "LocalLinearRegressor": "estimators.regressors",
        "NeighbourClassifier": "estimators.classifier",
        "NeighbourRegressor": "estimators.regressors",
        "SmoothingSpline": "estimators.regressors",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
