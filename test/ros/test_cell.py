"""The example planner's policy in a made-up cell. `bench cell` has more seeds and longer runs."""

import pytest

from support.cell import Cell, Part


@pytest.mark.parametrize("seed", range(2))
def test_shifted_contents_cost_few_slips_and_probabilities_stay_accurate(seed):
    cell = Cell(seed)
    for picks in (cell.run([Part()], 200), cell.run([Part(balance=0.05)], 100)):
        assert (1 - picks.held).sum() <= 20
        assert picks.predicted.mean() == pytest.approx(picks.held.mean(), abs=0.1)


def test_a_better_grasp_beside_a_fair_one_is_found():
    part = Part(balance=0.05, reach=0.01, best=0.99, rest=0.8)
    found = [Cell(seed).run([part], 200).chance[150:].mean() > 0.9 for seed in range(6)]
    assert sum(found) >= 5
