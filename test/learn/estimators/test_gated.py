from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from localfit_ros.learn import Gated, NeighbourClassifier, NeighbourRegressor

X = np.linspace(0, 1, 40)[:, None]


def test_any_model_still_predicts_but_is_unanswered_beyond_the_data():
    evidence = Gated(LinearRegression()).fit(X, 2 * X[:, 0]).explain([[0.5], [9]])
    assert evidence.prediction.round(9).tolist() == [1, 18]
    assert evidence.answered.tolist() == [True, False]


def test_a_trained_network_is_gated_on_its_embeddings():
    images = X[:, :, None] * np.ones((4, 4))
    network = SimpleNamespace(predict=lambda batch: batch.sum(axis=(1, 2)))
    gated = Gated(network, embed=lambda batch: batch.mean(axis=1), prefit=True).fit(images)
    evidence = gated.explain(np.stack([images[20], images[20] + 5]))
    assert evidence.answered.tolist() == [True, False]


def test_a_query_that_the_model_declines_is_unanswered():
    evidence = Gated(NeighbourClassifier(2)).fit([[-1], [1]], [0, 1]).explain([[0]])
    assert (evidence.gate.familiar[0], evidence.answered[0]) == (True, False)


def test_groups_reach_the_last_step_of_a_pipeline():
    groups, y = np.arange(40) // 10, X[:, 0]
    gated = Gated(make_pipeline(StandardScaler(), NeighbourRegressor())).fit(X, y, groups)
    assert gated.model_[-1].limit_ > 5 * NeighbourRegressor().fit(X, y).limit_
