import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.learn.splits import group_folds, number_groups, standard_error, time_blocks


@pytest.mark.parametrize(
    ("count", "blocks", "expected"), [(7, 3, [0, 0, 0, 1, 1, 2, 2]), (2, 5, [0, 1]), (0, 5, [])]
)
def test_time_blocks_are_contiguous_and_even(count, blocks, expected):
    assert time_blocks(count, blocks).tolist() == expected


def test_sorted_groups_are_dealt_to_folds_in_turn():
    folds = group_folds(["c", "a", "b", "a"], 2)
    assert [np.flatnonzero(fold).tolist() for fold in folds] == [[0, 1, 3], [2]]


def test_there_are_no_more_folds_than_groups():
    assert len(group_folds([4, 4, 9])) == 2


def test_a_single_group_is_cut_into_time_blocks():
    assert number_groups(["run"] * 10, 10).tolist() == time_blocks(10, 5).tolist()


@pytest.mark.parametrize("groups", [[1, 2], ["a", None, "b"]])
def test_unusable_groups_are_refused(groups):
    with pytest.raises(InputError, match="groups"):
        number_groups(groups, 3)


def test_copies_within_a_group_do_not_shrink_the_standard_error():
    losses = np.random.default_rng(0).random(8)
    copied = standard_error(np.repeat(losses, 50), np.repeat(np.arange(8), 50))
    assert copied == pytest.approx(losses.std(ddof=1) / np.sqrt(8))
