"""Too little data is refused, and what is not refused does no harm."""

import numpy as np
import pytest

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.logs import read_log
from support.arms import HOME, URDF, log_along, make_log
from support.data import shared
from support.real_arms import ARMS, HARM, Judge, pieces


def test_three_seconds_of_a_real_arm_are_refused():
    log = read_log(shared("ur10e/test_new.csv")).rows(slice(300))
    with pytest.raises(InputError, match="too little data"):
        ARMS["ur10e"](shared("ur10e").parent).fit([log])


def test_a_joint_that_reverses_once_is_left_uncorrected_and_the_others_are_fitted():
    position = make_log(seconds=15).position.copy()
    time = np.arange(len(position)) / 100
    position[:, 1] = np.sin(np.pi * time / 15)
    shoulder, elbow = fit_friction([log_along(time, position)], TorqueSource(URDF)).summaries
    assert shoulder.method != "none"
    assert "too little data" in elbow.description
    assert "in 2 strokes" in elbow.description


def test_a_slow_joint_is_named_with_its_speed_and_the_threshold():
    time = np.arange(6000) / 100
    log = log_along(time, HOME + np.outer(np.sin(time / 5), (0.03, 0.02)), noise=0)
    with pytest.raises(InputError, match=r"joint 'shoulder'.* is 0\.006 rad/s.* 0\.02 rad/s"):
        fit_friction([log], TorqueSource(URDF))


@pytest.mark.parametrize(("name", "seconds"), [("ur10e", 10), ("baxter", 5), ("ar5", 10)])
def test_pieces_of_a_real_log_are_refused_or_harmless(name, seconds):
    """`bench short_logs` takes many more pieces, of every arm."""
    arm = ARMS[name](shared(name).parent)
    judge = Judge(arm)
    worst = [judge.worst_joint(piece) for piece in pieces(arm, seconds, 3)]
    fitted = [ratio for ratio in worst if ratio is not None]
    assert fitted
    assert max(fitted) <= HARM


def test_without_a_urdf_a_piece_that_would_harm_a_joint_is_refused():
    """Given 4 s, as with a URDF, this piece leaves a joint with 1.3 times its uncorrected error."""
    arm = ARMS["panda"](shared("panda").parent).without_urdf()
    judge = Judge(arm)
    *_, harmful = pieces(arm, 5, 11, seed=1)
    assert judge.worst_joint(harmful) is None
    assert judge.worst_joint(next(pieces(arm, 12, 1))) <= HARM
