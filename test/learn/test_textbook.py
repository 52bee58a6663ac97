"""The worked examples of RobinNagpal/robotics-basics, computed by the product's estimators."""

import json

import numpy as np
import pytest

from localfit_ros.learn import (
    DistanceGate,
    Gated,
    LocalLinearRegressor,
    NeighbourClassifier,
    NeighbourRegressor,
)
from localfit_ros.learn.diagnostics import distance_ratio
from support.data import shared

WIDTH_IN_METRES = (0.001, 1)


@pytest.fixture
def expected():
    return json.loads(shared("textbook/expected.json").read_text())


def table(name, inputs):
    rows = np.loadtxt(shared(f"textbook/{name}.csv"), delimiter=",", skiprows=1)
    return rows[:, :inputs], rows[:, inputs]


def vote_accuracy(vote, units=(1, 1)):
    (known, held), (fresh, truth) = table("grasp_train", 2), table("grasp_test", 2)
    return vote.fit(known * units, held).score(fresh * units, truth)


@pytest.mark.parametrize("k", [1, 5, 15, 45])
@pytest.mark.parametrize(("name", "weights"), [("plain", "uniform"), ("weighted", "distance")])
def test_vote_accuracy(expected, name, weights, k):
    vote = NeighbourClassifier(k, weights=weights, softening=1e-6, standardise=False)
    assert vote_accuracy(vote) == pytest.approx(expected["grasp"][name][str(k)])


def test_width_in_metres_spoils_an_unscaled_vote(expected):
    vote = NeighbourClassifier(5, weights="uniform", standardise=False)
    accuracy = vote_accuracy(vote, WIDTH_IN_METRES)
    assert accuracy == pytest.approx(expected["grasp"]["k5_width_in_metres"])


def test_standardising_cures_width_in_metres(expected):
    accuracy = vote_accuracy(NeighbourClassifier(5, weights="uniform"), WIDTH_IN_METRES)
    assert accuracy == pytest.approx(expected["grasp"]["k5_standardised"])


def test_evidence_names_the_five_voters(expected):
    grasps, held = table("grasp_train", 2)
    evidence = NeighbourClassifier(5, standardise=False).fit(grasps, held).explain([[60, 12]])
    voters = expected["grasp"]["query_60_12"]
    assert held[evidence.neighbours[0]].tolist() == voters["labels"]
    assert evidence.distance[0] == pytest.approx(voters["distances"][0])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("knn6", NeighbourRegressor(6, weights="uniform", standardise=False)),
        ("wknn6_eps1e-3", NeighbourRegressor(6, softening=1e-3, standardise=False)),
        ("lwr0.12", LocalLinearRegressor(0.12, standardise=False)),
    ],
)
def test_friction_error(expected, name, model):
    speeds, truth = table("friction_truth", 1)
    errors = model.fit(*table("friction_train", 1)).predict(speeds) - truth
    figures = {
        "rmse": np.sqrt(np.mean(errors**2)),
        "rmse_ends": np.sqrt(np.mean(errors[np.abs(speeds[:, 0]) > 0.85] ** 2)),
        "mae": np.abs(errors).mean(),
        "at_0_97": model.predict([[0.97]])[0],
    }
    assert figures == pytest.approx(expected["friction"][name])


def test_gate_passes_the_poses_on_which_the_model_is_good(expected):
    model = NeighbourRegressor(5, weights="uniform", standardise=False)
    gated = Gated(model, DistanceGate(k=1, standardise=False)).fit(*table("pose_train", 2))
    poses, truth = table("pose_test", 2)
    evidence = gated.explain(poses)
    errors = np.abs(evidence.prediction - truth)
    assert evidence.gate.limit == pytest.approx(expected["gate"]["limit"])
    assert evidence.answered.sum() == expected["gate"]["n_passed"]
    assert errors[evidence.answered].mean() == pytest.approx(expected["gate"]["mae_passed"])
    assert errors[~evidence.answered].mean() == pytest.approx(expected["gate"]["mae_flagged"])


def test_nearest_distance_approaches_the_mean_as_inputs_are_added(expected):
    random = np.random.default_rng(1)
    ratios = {
        inputs: distance_ratio(
            random.random((2000, int(inputs))), random.random((200, int(inputs)))
        )
        for inputs in expected["curse"]
    }
    assert ratios == pytest.approx(expected["curse"])
