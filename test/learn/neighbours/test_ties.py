import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.learn.neighbours.ties import nearest_with_ties, vote_shares


def ask(points, queries, k):
    index = NeighbourIndex(np.array(points, dtype=float)[:, None])
    return nearest_with_ties(index, np.array(queries, dtype=float)[:, None], k)


def test_without_a_tie_there_are_k_whole_votes():
    _, rows, shares = ask([0, 1, 3, 7], [0], 2)
    assert (rows.tolist(), shares.tolist()) == ([[0, 1]], [[1, 1]])


def test_points_tied_for_the_last_place_share_it():
    distances, _, shares = ask([0, 1, -1, 5], [0, 4.9], 2)
    assert shares.tolist() == [[1, 0.5, 0.5], [1, 1, 0]]
    assert np.all(np.isfinite(distances))


def test_rounding_does_not_break_a_tie():
    assert ask([0.1, 0.3], [0.2], 1)[2].tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("count", [0, 2, 5])
def test_there_are_no_more_voters_than_points(count):
    assert ask(range(count), [0], 5)[2].shape == (1, count)


def test_thousands_of_ties_are_sampled_fairly_and_bounded():
    _, rows, shares = ask([0.5] + [1] * 10_000, [0], 5)
    assert rows.shape[1] < 1100
    assert (rows[0, 0], shares[0, 0]) == (0, 1)
    assert shares.sum() == pytest.approx(5)
    assert shares[rows > 5000].sum() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("k", [1, 4, 60])
@pytest.mark.parametrize("levels", [2, 5, 30])
def test_shares_on_a_grid_equal_those_from_all_distances(levels, k):
    points = np.random.default_rng(0).integers(levels, size=(400, 2)).astype(float)
    queries = np.vstack([points[:10], points[:10] + 0.5])
    _, rows, shares = nearest_with_ties(NeighbourIndex(points), queries, k)
    found = [np.bincount(row, share, 400) for row, share in zip(rows, shares, strict=True)]
    assert_allclose(found, vote_shares(cdist(queries, points), k))
