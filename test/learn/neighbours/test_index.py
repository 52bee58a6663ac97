import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from localfit_ros.learn.neighbours.index import NeighbourIndex


def test_two_points_give_two_neighbours_when_five_are_asked_for():
    _, rows = NeighbourIndex(np.array([[0.0], [1.0]])).search(np.array([[0.9]]), 5)
    assert rows.tolist() == [[1, 0]]


def test_an_empty_index_gives_no_neighbours():
    distances, rows = NeighbourIndex(np.empty((0, 2))).search(np.zeros((3, 2)), 5)
    assert distances.shape == rows.shape == (3, 0)


def test_distance_is_not_squared():
    distances, _ = NeighbourIndex(np.zeros((1, 2))).search(np.array([[3.0, 4.0]]), 1)
    assert distances.tolist() == [[5.0]]


def test_a_large_batch_far_from_the_origin_matches_one_query():
    index = NeighbourIndex(np.array([[1000.05, 1000], [1000.01, 1000]]))
    distances, rows = index.search(np.full((100_000, 2), 1000.0), 1)
    assert np.all(rows == 1)
    assert np.all(distances == index.search(np.full((1, 2), 1000.0), 1)[0])
    assert distances[0, 0] == pytest.approx(0.01)


@pytest.mark.parametrize("gap", [0, 1e3, 1e7])
def test_search_is_exact_in_clusters_that_float32_cannot_resolve(gap):
    random = np.random.default_rng(0)
    points = random.normal(size=(600, 3)) + gap * random.integers(2, size=(600, 1))
    queries = points[:50] + random.normal(size=(50, 3))
    distances, rows = NeighbourIndex(points).search(queries, 7)
    assert_array_equal(rows, cdist(queries, points).argsort(axis=1)[:, :7])
    assert_allclose(distances, np.sort(cdist(queries, points))[:, :7])


def test_a_huge_query_gets_a_real_row_and_a_finite_distance():
    distances, rows = NeighbourIndex(np.eye(20)).search(np.full((1, 20), 1e20), 3)
    assert np.all(np.isfinite(distances))
    assert np.all(rows >= 0)


def test_each_added_point_is_found_by_the_next_search():
    index = NeighbourIndex(np.empty((0, 2)))
    for row, point in enumerate(np.random.default_rng(0).normal(size=(100, 1, 2))):
        index.add(point)
        assert index.search(point, 1)[1][0, 0] == row


def test_an_index_survives_pickling():
    index = pickle.loads(pickle.dumps(NeighbourIndex(np.eye(3))))
    assert index.search(np.eye(3), 1)[1].tolist() == [[0], [1], [2]]


@pytest.mark.parametrize("count", [1, 63, 64, 65, 1000])
def test_a_lone_query_finds_what_a_batch_finds_as_the_index_grows(count):
    points, queries = np.split(np.random.default_rng(count).normal(size=(count + 20, 5)), [count])
    index = NeighbourIndex(points[: count // 2])
    for part in np.array_split(points[count // 2 :], 3):
        index.add(part)
    distances, rows = index.search(queries, 15)
    for query, expected in zip(queries, zip(distances, rows, strict=True), strict=True):
        assert np.array_equal(np.vstack(index.search(query[None], 15)), expected)


def test_a_large_approximate_index_keeps_its_measured_recall_and_exact_distances():
    points, queries = np.split(np.random.default_rng(0).normal(size=(60_200, 6)), [60_000])
    index = NeighbourIndex(points, approximate=True)
    distances, rows = index.search(queries, 15)
    assert not index.exact
    nearest = NeighbourIndex(points).search(queries, 1)[0]
    assert np.mean(distances[:, :1] == nearest) == pytest.approx(index.recall, abs=0.02)
    assert index.recall >= 0.99
    assert distances == pytest.approx(np.linalg.norm(points[rows] - queries[:, None], axis=2))
    index.add(queries[:1])
    assert index.search(queries[:1], 1)[1] == 60_000
