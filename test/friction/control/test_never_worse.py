"""In closed loop, the node never leaves an arm worse off than the stock controller does.

The corrector is the node's own, and its output passes through the controllers' C++ adder.
"""

import os
from dataclasses import fields, replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from localfit_ros.calibrate.plan import Bounds
from localfit_ros.calibrate.procedure import calibrate_arm
from localfit_ros.declared import with_values
from localfit_ros.friction.chain import read_chain
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model
from localfit_ros.friction.model import TorqueSource
from support import closed_loop
from support.arms import HOME, URDF
from support.closed_loop import CONTROLLER, FIRMWARE, NOBODY, Node, Trial, TrueArm, run, waves
from support.plant import STEP

BODIES = [(3.0, 1.0), (3.4, 2.0), (2.4, 4.0)]  # The forearm's mass, and friction's asymmetry.
ARMS = [TrueArm(*body, who) for body, who in product(BODIES, (FIRMWARE, CONTROLLER, NOBODY))]
SEEDS = range(int(os.environ.get("LOCALFIT_SEEDS", "9")))


@pytest.fixture(scope="module")
def adder(tmp_path_factory):
    return closed_loop.build_adder(tmp_path_factory.mktemp("adder"))


@cache
def fitted_on_logs(arm):
    return fit_friction([arm.log(seed) for seed in range(3)], TorqueSource(URDF))


@pytest.fixture(scope="module")
def from_logs(adder):
    """Makes a node from a model of measured effort, with default settings unless told otherwise."""

    def node(arm, **settings):
        model = fitted_on_logs(replace(arm, gravity=FIRMWARE))
        return Node(adder, model, CorrectorSettings(**settings))

    return node


@pytest.fixture(scope="module")
def from_calibration(adder, tmp_path_factory):
    """Makes a node from the files that `calibrate` writes for an arm."""

    @cache
    def calibrated(arm):
        live, folder = closed_loop.ArmToCalibrate(arm), tmp_path_factory.mktemp("calibration")
        results = calibrate_arm(live, Bounds(0.3, 0.6, 50, 0.1), folder, bool, lambda _: iter)
        return load_model(folder / "friction.npz"), read_chain(results.chain_file)

    def node(arm):
        model, chain = calibrated(arm)
        known = {one.name for one in fields(CorrectorSettings)}
        values = {key: one for key, one in chain.node.items() if key.partition(".")[0] in known}
        return Node(adder, model, with_values(CorrectorSettings(), values), chain.adder)

    return node


@pytest.fixture(params=["from_logs", "from_calibration"])
def new_node(request):
    return request.getfixturevalue(request.param)


def faults(random):
    """Warm or cold friction, stalls of up to 5 s, and a clock that pauses and jumps."""

    def span():
        return ((random.uniform(1.5, 4), random.choice([0.3, 1, 5]) * random.random()),)

    sizes = [0.05, 0.15, 3600, -0.05, -0.15, -3600]
    return {
        "warmth": random.uniform(0.7, 1.2),
        random.choice(["node_stalls", "states_stop"]): span(),
        "clock_pauses": span(),
        "clock_jumps": tuple((random.uniform(1, 9), random.choice(sizes)) for _ in range(2)),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_with_a_controller_peak_error_is_never_much_more_than_the_stock_one(new_node, seed):
    arm, random = ARMS[seed % len(ARMS)], np.random.default_rng(seed)
    payloads = {random.uniform(2, 5): random.uniform(0, 1), random.uniform(5, 9): 0.0}
    trial = Trial(
        seconds=10,
        stiffness=2 ** random.uniform(-1, 3),
        damping=random.uniform(0.4, 1),
        motion=waves(random),
        payloads=payloads if random.random() < 0.5 else {},
        **faults(random),
    )
    stock, corrected = (run(arm, trial, node).peak_error(1) for node in (None, new_node(arm)))
    print(f"Stock {1e3 * stock:.1f} mrad, corrected {1e3 * corrected:.1f} mrad.")
    assert corrected <= 1.25 * stock + 0.002


@pytest.mark.parametrize("seed", SEEDS)
def test_an_arm_that_would_stay_still_does(new_node, seed):
    arm, random = ARMS[seed % len(ARMS)], np.random.default_rng(seed)
    is_weightless = arm.gravity == FIRMWARE or (arm.gravity, arm.forearm) == (CONTROLLER, 3)
    free = is_weightless and random.random() < 0.7
    trial = Trial(stiffness=0 if free else 2 ** random.uniform(-1, 3), **faults(random))
    stock, corrected = (run(arm, trial, node).position for node in (None, new_node(arm)))
    # Under a controller an arm sags at first. It may be lifted from there to its reference.
    assert np.ptp(stock[round(2 / STEP) :], axis=0).max() < 0.002
    lowest, highest = np.minimum(stock.min(axis=0), HOME), np.maximum(stock.max(axis=0), HOME)
    moved = abs(corrected - np.clip(corrected, lowest, highest)).max()
    print(f"Moved {1e3 * moved:.1f} mrad.")
    assert moved < 0.02


@pytest.mark.parametrize("lead", [0.02, 0.06])
def test_friction_from_before_a_stall_is_not_kept_through_a_reversal(from_logs, lead):
    motion, arm = waves(np.random.default_rng(0)), TrueArm()
    times = np.arange(1.1, 5, STEP)
    speeds = np.array([motion(time)[1][0] for time in times])
    reversal = times[np.argmax(speeds * speeds[0] < 0)]
    trial = Trial(reversal + 0.5, stiffness=30, motion=motion, node_stalls=((reversal - lead, 5),))
    stock, corrected = (run(arm, trial, node) for node in (None, from_logs(arm)))
    assert corrected.peak_error(reversal) < 1.1 * stock.peak_error(reversal - 0.5)


@pytest.mark.parametrize("stiffness", [0, 0.2])
def test_an_arm_whose_firmware_knows_its_tool_is_not_lifted(from_logs, stiffness):
    arm, trial = TrueArm(forearm=6), Trial(3, stiffness=stiffness)
    assert run(arm, trial, from_logs(arm)).peak_error() == 0
    assert run(arm, trial, from_logs(arm, assist=0.5)).peak_error() == 0
    assert run(arm, trial, from_logs(arm, assist=0.5, correct_gravity=True)).peak_error() > 0.02


@pytest.mark.parametrize("way", [-1, 1])
@pytest.mark.parametrize(("asymmetry", "warmth"), [(2, 0.7), (4, 1), (4, 0.7)])
def test_with_assist_a_nudged_arm_stops_though_friction_differs_by_direction(
    from_logs, asymmetry, warmth, way
):
    arm = TrueArm(asymmetry=asymmetry)
    trial = Trial(5, warmth, stiffness=0, push=lambda time: way * 6.0 * (1 < time < 1.1))
    assisted = run(arm, trial, from_logs(arm, assist=0.5))
    assert abs(assisted.added).max() > 0.4
    assert np.ptp(assisted.position[-500:], axis=0).max() < 1e-4
    assert assisted.peak_error() < 3 * run(arm, trial).peak_error()


def test_with_assist_a_gravity_error_that_is_left_out_counts_against_friction(from_logs):
    arm = TrueArm(forearm=3.5, gravity=CONTROLLER)  # Friction alone holds the extra weight.
    trial = Trial(5, stiffness=0, push=lambda time: 3.0 * (1 < time < 1.1))
    stock, assisted = (run(arm, trial, node) for node in (None, from_logs(arm, assist=0.5)))
    assert 0 < stock.peak_error() < assisted.peak_error() < 3 * stock.peak_error()


def test_a_learned_payload_that_is_released_does_not_lift_an_arm_that_nothing_holds(from_logs):
    arm, motion = TrueArm(), waves(np.random.default_rng(1))

    def then_rest(time):
        position, *rates = motion(min(time, 10))
        return position, *(rate * (time < 10) for rate in rates)

    # The reference stops at 13 s, though the controller goes on until the gripper opens.
    trial = Trial(17, stiffness=4, motion=then_rest, payloads={0: 4, 14: 0})
    trial = replace(trial, reference_ends=13, control_ends=14)
    outcome = run(arm, trial, from_logs(arm, learn=True, assist=0.5))
    assert abs(outcome.added[round(12.9 / STEP)]).max() > 10
    assert np.ptp(outcome.position[round(14 / STEP) :], axis=0).max() < 0.05
