"""Local regression, classification and outlier detection on plain arrays.

The estimators are imported on first use, as scikit-learn is slow to import and no node uses it.
"""

from typing import TYPE_CHECKING

from localfit_ros.lazy import export_lazily

if TYPE_CHECKING:
    from localfit_ros.learn.estimators.knn import NeighbourClassifier as NeighbourClassifier
    from localfit_ros.learn.estimators.knn import NeighbourRegressor as NeighbourRegressor
    from localfit_ros.learn.estimators.outliers import DistanceGate as DistanceGate
    from localfit_ros.learn.estimators.outliers import Gated as Gated
    from localfit_ros.learn.estimators.regressors import KernelRegressor as KernelRegressor
    from localfit_ros.learn.estimators.regressors import (
        LocalLinearRegressor as LocalLinearRegressor,
    )
    from localfit_ros.learn.estimators.regressors import SmoothingSpline as SmoothingSpline
    from localfit_ros.learn.lwpr.regressor import LWPRRegressor as LWPRRegressor

export_lazily(globals())
