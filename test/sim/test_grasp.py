import re

import numpy as np
import pytest

pytest.importorskip("gz.sim8")

from localfit_ros.sim.grasp.lift import Trial, lift
from localfit_ros.sim.grasp.mallets import SIZES, Mallet, random_mallet
from support.commands import localfit
from support.pages import Page

MALLET = Mallet(0.3, 0.05, 0.03, head_density=2700)


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    page = tmp_path_factory.mktemp("grasp") / "report.html"
    return localfit("sim", "grasp", "--short", "-o", page).out, Page(page)


def test_a_mallet_holds_where_it_balances_and_slips_far_from_there():
    assert lift([Trial(MALLET, MALLET.balance), Trial(MALLET, -0.2)]) == [True, False]


def test_hidden_density_moves_the_place_that_holds():
    wooden = Mallet(**MALLET.sizes)
    assert lift([Trial(wooden, -0.13), Trial(MALLET, -0.13)]) == [True, False]


def test_the_fingers_can_lift_the_largest_mallet_but_not_its_copy_in_steel():
    largest = [top for _, top in SIZES.values()]
    mallets = Mallet(*largest, 805, 3105), Mallet(*largest, 7800, 7800)
    assert lift([Trial(mallet, mallet.balance) for mallet in mallets]) == [True, False]


def test_trials_that_share_a_world_end_as_they_do_alone():
    random = np.random.default_rng(0)
    trials = [Trial(random_mallet(random), random.uniform(-0.15, -0.02)) for _ in range(8)]
    together = lift(trials)
    assert together == [lift([trial])[0] for trial in trials]
    assert 0 < sum(together) < len(trials)


def test_memory_holds_far_more_new_mallets(tmp_path):
    # In full, since the short run's thirty mallets cannot tell a gap of 20 points from chance.
    printed = localfit("sim", "grasp", "-o", tmp_path / "report.html").out
    rows = re.findall(r"^ +([a-z ]+?) +(\d+)%", printed, re.MULTILINE)
    percent = {name: int(held) for name, held in rows}
    assert percent["recall alone"] >= percent["without memory"] + 20
    assert percent["recall with the vote"] >= max(80, percent["without memory"] + 20)


def test_oversized_mallets_are_flagged_and_ordinary_ones_seldom(short_run):
    (headline,) = re.findall(".* mallets far outside .*", short_run[0])
    far_flagged, far, near_flagged, near = map(int, re.findall(r"\d+", headline))
    assert far_flagged == far
    assert near_flagged <= near / 5


def test_the_report_has_the_verdicts_and_both_figures(short_run):
    printed, page = short_run
    assert printed.strip().splitlines()[0] in page.lines
    assert len(page.figures) == 2
