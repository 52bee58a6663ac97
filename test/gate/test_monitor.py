from itertools import count

import numpy as np
import pytest

from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.gate.monitor import GateMonitor
from support.arms import JOINTS


def walk(monitor, elbows):
    stamps = count(1, 0.01)
    return [monitor.on_joint_state(next(stamps), JOINTS, (1.0, elbow), ()) for elbow in elbows]


def test_it_must_come_well_inside_the_limit_to_be_familiar_again(gate):
    verdicts = walk(GateMonitor(gate), [0.19, 0.21, 0.19, 0.17, 0.15, 0.19])
    assert [verdict.familiar for verdict in verdicts] == [True, False, False, False, True, True]


def test_trust_falls_from_the_limit_to_one_and_a_half_times_it(gate):
    trust = [verdict.trust for verdict in walk(GateMonitor(gate), [0.1, 0.25, 0.31])]
    assert trust == pytest.approx([1, 0.5, 0], abs=0.01)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e20, -1e20])
def test_a_bad_number_is_unfamiliar_and_blamed(gate, bad):
    assert walk(GateMonitor(gate), [bad]) == [(np.inf, False, 0.0, "elbow")]


def test_joints_are_matched_by_name_and_other_joints_are_ignored(gate):
    monitor = GateMonitor(gate)
    assert monitor.on_joint_state(1.0, ["finger"], [0.0], []) is None
    assert monitor.on_joint_state(1.0, ["elbow", "finger", "shoulder"], [0, 9, 1], []).familiar


def test_a_joint_that_stops_arriving_is_blamed(gate):
    monitor = GateMonitor(gate)
    walk(monitor, [0.0])
    verdicts = [
        monitor.on_joint_state(1 + step / 100, ["shoulder"], [1.0], []) for step in range(20)
    ]
    assert verdicts[5].familiar
    assert verdicts[-1] == (np.inf, False, 0.0, "elbow")


@pytest.mark.parametrize(
    ("names", "blamed"),
    [(["shoulder"], "elbow"), ([*JOINTS, "wrist"], "wrist"), ([*JOINTS, "elbow"], "elbow")],
)
def test_a_vector_with_a_missing_extra_or_repeated_name_is_unfamiliar(gate, names, blamed):
    monitor = GateMonitor(gate)
    assert monitor.on_named_vector(1.0, JOINTS, [0.0, 0.0]).familiar
    assert monitor.on_named_vector(1.01, names, [0.0] * len(names)) == (np.inf, False, 0.0, blamed)


def test_taught_poses_are_familiar_and_are_saved_with_the_fitted_limit(gate, tmp_path):
    save_gate(tmp_path / "gate.npz", gate)
    monitor = GateMonitor(load_gate(tmp_path / "gate.npz"))
    monitor.gate.limit, monitor.teaching = 0.1, True
    gate.known.add(np.array([[1.0, 3.0]]))  # The file is refitted while the monitor runs.
    save_gate(tmp_path / "gate.npz", gate)
    walk(monitor, [*np.linspace(0, 1, 200), np.nan])
    assert monitor.save_taught(tmp_path / "gate.npz") > 0
    assert monitor.save_taught(tmp_path / "gate.npz") == 0
    kept = load_gate(tmp_path / "gate.npz")
    assert kept.limit == 0.2
    verdicts = walk(GateMonitor(kept), [0.9, 1.5, 3.0])
    assert [verdict.familiar for verdict in verdicts] == [True, False, True]


def test_a_joint_whose_stamp_freezes_while_another_goes_on_is_silent(gate):
    monitor, verdicts = GateMonitor(gate), []
    for step in range(20):
        monitor.on_joint_state(100.0, ["shoulder"], [1.0], [])
        verdicts.append(monitor.on_joint_state(100 + step / 100, ["elbow"], [0.0], []))
    assert verdicts[5].familiar
    assert verdicts[-1] == (np.inf, False, 0.0, "shoulder")
    assert monitor.arm_state() is None


def test_two_publishers_need_not_share_a_clock_or_a_rate(gate):
    monitor, verdicts = GateMonitor(gate), []
    for step in range(300):
        if step % 15 == 0:
            monitor.on_joint_state(5 + step / 100, ["elbow"], [0.0], [])
        verdicts.append(monitor.on_joint_state(1e9 + step / 100, ["shoulder"], [1.0], []))
    assert all(verdict.familiar for verdict in verdicts[100:])
    assert monitor.arm_state()[0].tolist() == [1, 0]
