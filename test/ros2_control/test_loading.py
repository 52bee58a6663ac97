"""Connecting a controller to the node, and switching away from it, under real ros2_control."""

import signal

import numpy as np
import pytest

from localfit_ros.friction.chain import CONTROLLER_TYPE, STOCK_TYPE
from support.ros2_control import (
    BROADCASTER,
    CONTROLLER,
    FORWARD,
    LAUNCH_FILE,
    OTHER,
    largest_step,
)

STAND_IN = f"{CONTROLLER}_stand_in"


def launch(cell, chain, *arguments):
    arguments = f"chain:={chain}", f"namespace:={cell.graph.namespace}", *arguments
    process = cell.graph.start_command(["ros2", "launch", str(LAUNCH_FILE), *arguments])
    cell.graph.wait(lambda: "now commands" in cell.graph.output(process), "the launch")
    cell.pause(2)
    return process


def test_from_nothing_a_plain_goal_tracks_twenty_times_better(chain, cell):
    stock = cell.there_and_back()
    process = launch(cell, chain)
    try:
        assert set(cell.manager.controllers()) == cell.active() == {BROADCASTER, CONTROLLER}
        assert (cell.error_at_rest() < cell.arm.stiction()).all()
        first, corrected = cell.move(cell.arm.far), cell.there_and_back()
    finally:
        assert cell.graph.stop(process, signal.SIGINT) == 0
    print(f"Stock {1e3 * stock:.1f} mrad, corrected {1e3 * corrected:.2f} mrad.", end=" ")
    print(f"The first goal has {1e3 * first:.1f} mrad.")
    assert 20 * max(first, corrected) < stock


def test_the_first_goal_from_a_planner_tracks_twenty_times_better(chain, cell):
    stock = cell.move(cell.arm.far, planned=True)
    cell.move(cell.arm.near)
    cell.connect(chain)
    corrected = cell.move(cell.arm.far, planned=True)
    print(f"Stock {1e3 * stock:.1f} mrad, corrected {1e3 * corrected:.2f} mrad.")
    assert 20 * corrected < stock


def test_a_controller_that_carries_the_weight_still_starts_each_goal_with_it(chain, cell, tmp_path):
    stock = cell.there_and_back()
    cell.finish(cell.localfit("export", chain.with_name("friction.npz"), "-o", tmp_path))
    cell.connect(tmp_path / "chain.yaml")
    corrected = cell.there_and_back()
    print(f"Stock {1e3 * stock:.1f} mrad, corrected {1e3 * corrected:.1f} mrad.")
    assert corrected < 1.25 * stock
    heaviest, added = abs(cell.hardware()[1]).argmax(), []

    def note_what_is_added():
        state = cell.state()
        added.append(state.feedback.effort[heaviest] - state.output.effort[heaviest])

    for target in cell.arm.far, cell.arm.near:
        cell.move(target, meanwhile=note_what_is_added)
    assert added[0] == pytest.approx(-added[1], rel=0.5)  # Friction alone, and none of the weight.


def switch_away_and_back(cell):
    """Strict switches that name only the user's controllers. Returns how far the arm fell."""
    before = cell.hardware()[0]
    cell.manager.switch([OTHER], [CONTROLLER])
    assert cell.active() == {BROADCASTER, OTHER}
    cell.pause(2)
    fall = abs(cell.hardware()[0] - before).max()
    cell.manager.switch([FORWARD], [OTHER])
    cell.manager.switch([CONTROLLER], [FORWARD])
    assert cell.active() == {BROADCASTER, CONTROLLER}
    return fall


def test_switching_works_as_it_did_while_the_launch_runs_and_after_it(chain, cell):
    cell.spawn(OTHER, FORWARD, "--inactive")
    cell.move(cell.arm.near)
    stock = switch_away_and_back(cell)
    process = launch(cell, chain)
    try:
        cell.move(cell.arm.near)
        running = switch_away_and_back(cell)
        assert (cell.error_at_rest() < cell.arm.stiction()).all()  # The correction is back.
    finally:
        cell.graph.stop(process, signal.SIGINT)
    cell.move(cell.arm.near)
    cell.pause(2)
    ended = switch_away_and_back(cell)
    print(f"Sag on a switch: stock {stock:.3f}, running {running:.3f}, ended {ended:.3f} rad.")
    assert max(running, ended) < 1.1 * stock


def test_deactivation_leaves_no_torque(chain, cell):
    cell.connect(chain)
    assert abs(cell.added()).max() > 10
    cell.manager.switch([], [CONTROLLER])
    cell.pause(0.1)
    assert not cell.hardware()[1].any()


@pytest.mark.parametrize("gain", [0.0, 1.0])
@pytest.mark.parametrize("integral_time", [np.inf, 0.5])
def test_the_handover_makes_no_step_and_never_drops_the_arm(chain, new_cell, gain, integral_time):
    cell = new_cell(integral_time=integral_time)
    cell.pause(4)
    reference, seen = np.array(cell.state().reference.positions), cell.watch()
    cell.connect(chain, f"gains:=[{gain}]")
    error = abs(np.array(seen)[:, 0] - reference)
    print(f"Step {largest_step(seen):.3f} of {abs(seen[0][1]).max():.1f} N m. ", end="")
    print(f"Error {error[0].max():.4f} at first, and {error.max():.4f} rad at most.")
    assert list(cell.state().reference.positions) == list(reference)
    assert largest_step(seen) < 0.05 * abs(seen[0][1]).max()
    assert error.max() < max(error[0].max(), cell.arm.stiction().max()) + 0.002


def test_it_loads_after_a_goal_from_moveit_and_adds_no_inertia_at_rest(chain, cell):
    cell.move(cell.arm.near, last_speed=1e-16)
    cell.connect(chain)
    weight = cell.added()
    cell.move(cell.arm.near, last_speed=1e-16, last_acceleration=-2.0)
    cell.pause(1)
    assert cell.added() == pytest.approx(weight, abs=1e-3)


def test_loading_waits_for_a_goal_that_pauses_and_needs_none_of_the_users_files(chain, new_cell):
    cell = new_cell(spawn=())
    file, scale = cell.graph.folder / "own.yaml", "elbow.ff_velocity_scale"
    file.write_text(f"/**/{CONTROLLER}: {{ros__parameters: {{gains.{scale}: 0.5}}}}")
    cell.spawn(CONTROLLER, "--param-file", file)
    file.unlink()
    cell.pause(2)
    cell.start_node(chain)
    loading = cell.load_chain(chain)
    result = cell.send(cell.state().feedback.positions, 20).get_result_async()
    assert "Waiting for" in cell.finish(loading)
    assert result.result().result.error_code == 0
    assert cell.graph.parameters(CONTROLLER)[f"gains.{scale}"] == 0.5
    assert cell.graph.parameters("friction_correction")[f"joints.{scale}"] == 0.5


def test_the_spawner_loads_it_by_its_type_and_the_launch_then_swaps_nothing(chain, new_cell):
    cell = new_cell(kind=CONTROLLER_TYPE)
    cell.connect(chain)
    assert STAND_IN not in cell.graph.output(cell.process)
    assert cell.there_and_back() < 0.005


def test_a_controller_that_the_user_has_switched_away_from_stays_inactive(chain, new_cell):
    cell = new_cell(spawn=(OTHER,))
    cell.start_node(chain)
    assert "once you switch to it" in cell.finish(cell.load_chain(chain))
    assert cell.active() == {BROADCASTER, OTHER}
    cell.manager.switch([CONTROLLER], [OTHER])
    assert cell.there_and_back() < 0.005


def test_another_chains_limits_replace_the_first_ones_with_no_step(chain, cell, tmp_path):
    cell.finish(cell.localfit("export", chain.with_name("friction.npz"), "-o", tmp_path))
    first = cell.connect(tmp_path / "chain.yaml")
    assert cell.added() == pytest.approx(0, abs=1e-3)
    limits, seen = cell.graph.parameters(CONTROLLER)["correction.max_torque"], cell.watch()
    cell.graph.stop(first)
    cell.connect(chain)
    assert cell.graph.parameters(CONTROLLER)["correction.max_torque"] == [2 * one for one in limits]
    assert largest_step(seen) < 0.05 * abs(seen[0][1]).max()


def test_without_the_node_the_controller_is_left_as_it_was(chain, cell):
    waiting = cell.load_chain(chain)
    cell.pause(5)
    cell.graph.stop(waiting)
    assert set(cell.manager.controllers()) == cell.active() == {BROADCASTER, CONTROLLER}
    assert cell.manager.controllers()[CONTROLLER].type == STOCK_TYPE


def test_a_launch_that_is_killed_in_mid_handover_is_mended_by_the_next(chain, cell):
    cell.pause(2)
    cell.start_node(chain)
    seen, loading = cell.watch(), cell.load_chain(chain)
    cell.graph.wait(lambda: STAND_IN in cell.active(), "the stand-in")
    cell.graph.stop(loading, signal.SIGKILL)
    cell.finish(cell.load_chain(chain))
    assert set(cell.manager.controllers()) == cell.active() == {BROADCASTER, CONTROLLER}
    assert largest_step(seen) < 0.05 * abs(seen[0][1]).max()
