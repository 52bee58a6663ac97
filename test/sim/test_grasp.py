import re

import numpy as np
import pytest

pytest.importorskip("gz.sim8")

from localfit_ros.harness.objects import KINDS, Piece, Placed, random_object
from localfit_ros.sim.grasp.lift import Trial, lift
from support.clouds import MALLET
from support.commands import localfit
from support.pages import Page


def from_above(placed, x, height=0.004):
    return Trial(placed, np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1], [x, 0, height]]), 0.078)


def test_a_mallet_holds_where_it_balances_and_slips_at_its_middle():
    assert lift([from_above(MALLET, MALLET.balance()[0]), from_above(MALLET, 0)]) == [True, False]


def test_a_box_holds_from_the_side_but_not_its_copy_in_steel():
    frame = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0.02, 0, 0.1]])
    boxes = (Placed("box", (Piece("box", (0.04, 0.06, 0.2), density=one),)) for one in (600, 7800))
    assert lift([Trial(box, frame, 0.078) for box in boxes]) == [True, False]


def test_trials_that_share_a_world_end_as_they_do_alone():
    random = np.random.default_rng(0)
    trials = [from_above(random_object(random, kind)._replace(yaw=0), 0) for kind in KINDS]
    together = lift(trials)
    assert together == [lift([trial])[0] for trial in trials]
    assert 0 < sum(together) < len(trials)


def test_memory_holds_more_than_the_box_centre_and_the_report_shows_it(tmp_path):
    printed = localfit("sim", "grasp", "-o", tmp_path / "report.html").out
    rows = re.findall(r"^ +(known|new) \w+ +(\w+ \w+) +(\d+)%", printed, re.MULTILINE)
    percent = {(objects, way): int(held) for objects, way, held in rows}
    assert percent["known", "with memory"] >= max(85, percent["known", "box centre"] + 15)
    assert percent["new", "with memory"] >= percent["new", "box centre"]
    page = Page(tmp_path / "report.html")
    assert printed.strip().splitlines()[1] in page.lines
    assert len(page.figures) == 2
