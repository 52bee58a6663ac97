import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from localfit_ros.learn.estimators.smoothers import nearest_with_ties, vote_shares
from localfit_ros.learn.neighbours.index import NeighbourIndex


def voters(points, queries, k):
    distances, rows = nearest_with_ties(NeighbourIndex(points), queries, k)
    pairs = zip(rows, vote_shares(distances, k), strict=True)
    return np.array([np.bincount(row, share, len(points)) for row, share in pairs])


def ask(points, queries, k):
    return voters(*(np.array(one, dtype=float)[:, None] for one in (points, queries)), k).tolist()


def test_without_a_tie_there_are_k_whole_votes():
    assert ask([0, 1, 3, 7], [0], 2) == [[1, 1, 0, 0]]


def test_points_tied_for_the_last_place_share_it():
    assert ask([0, 1, -1, 5], [0, 4.9], 2) == [[1, 0.5, 0.5, 0], [0, 1, 0, 1]]


def test_rounding_does_not_break_a_tie():
    assert ask([0.1, 0.3], [0.2], 1) == [[0.5, 0.5]]


@pytest.mark.parametrize("count", [2, 5])
def test_there_are_no_more_neighbours_than_points(count):
    assert ask(range(count), [0], 5) == [[1] * count]


def test_thousands_of_ties_all_get_their_share():
    assert ask([0.5] + [1] * 10_000, [0], 5) == [[1] + [4 / 10_000] * 10_000]


@pytest.mark.parametrize("k", [1, 4, 60])
@pytest.mark.parametrize("levels", [2, 5, 30])
def test_shares_on_a_grid_equal_those_from_all_distances(levels, k):
    points = np.random.default_rng(0).integers(levels, size=(400, 2)).astype(float)
    queries = np.vstack([points[:10], points[:10] + 0.5])
    assert_allclose(voters(points, queries, k), vote_shares(cdist(queries, points), k))
