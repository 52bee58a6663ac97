"""The whole route under real ros2_control: calibrate, load the chain, and make things go wrong."""

import signal
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("controller_manager", reason="ros2_control is not installed")

from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool

from localfit_ros.friction.chain import ADDER
from localfit_ros.logs import read_log
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import WARN
from localfit_ros.nodes.messages import to_duration
from support.arms import JOINTS
from support.ros2_control import CONTROLLER, LAUNCH_FILE
from support.scenarios import diagnostic

NEAR, FAR = (0.5, 0.4), (1.0, 0.9)  # FAR is outside the calibration's range.
STICTION = 3.5 / np.array([200, 100])  # The error that friction can hold against the gains.
BROADCASTER = "joint_state_broadcaster"


def chained(cell, chain):
    node = cell.start_node(chain)
    cell.finish(cell.load_chain(chain))
    cell.pause(1)
    return node


def there_and_back(cell):
    cell.move(NEAR)
    cell.pause(0.5)
    return np.hypot(cell.move(FAR), cell.move(NEAR)) / np.sqrt(2)


def error_at_rest(cell):
    cell.pause(1.5)
    state = cell.state()
    assert abs(np.array(state.feedback.velocities)).max() < 1e-3
    return abs(np.array(state.error.positions))


def test_from_nothing_a_plain_goal_tracks_twenty_times_better(chain, cell):
    stock = there_and_back(cell)
    cell.pause(1)
    arguments = f"chain:={chain}", f"namespace:={cell.graph.namespace}"
    launch = cell.graph.start_command(["ros2", "launch", str(LAUNCH_FILE), *arguments])
    try:
        cell.graph.wait(lambda: "now commands" in cell.graph.output(launch), "the chain")
        assert set(cell.manager.controllers()) == cell.active() == {BROADCASTER, CONTROLLER, ADDER}
        assert cell.hardware()[0] == pytest.approx(NEAR, abs=0.01)
        corrected = there_and_back(cell)
    finally:
        assert cell.graph.stop(launch, signal.SIGINT) == 0
    print(f"Stock {1e3 * stock:.1f} mrad, chained {1e3 * corrected:.2f} mrad.")
    assert 20 * corrected < stock


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_losing_the_node_leaves_the_stock_controller_and_a_restart_mends_it(chain, cell, how):
    cell.move(FAR)
    stock = error_at_rest(cell)
    node = chained(cell, chain)
    cell.move(NEAR)
    try:
        cell.move(FAR, meanwhile=lambda: node.send_signal(how))
        left = error_at_rest(cell)
        print(f"Stock {stock}, with the node lost {left}, added {cell.added()}.")
        assert (left < stock + 2 * STICTION).all()
        assert cell.added() == pytest.approx(0, abs=1e-6)
    finally:
        node.send_signal(signal.SIGCONT)
    if how != signal.SIGSTOP:
        cell.start_node(chain)
    assert "now commands" in cell.finish(cell.load_chain(chain))
    assert there_and_back(cell) < stock.max() / 20


def test_a_cancelled_goal_stops_where_it_is(chain, cell):
    def cancelled():
        cell.move(NEAR)
        goal = cell.send(FAR, 2.5)
        cell.pause(1.2)
        goal.cancel_goal_async()
        return error_at_rest(cell)

    stock = cancelled()
    chained(cell, chain)
    corrected = cancelled()
    print(f"Stock {stock}, chained {corrected}.")
    assert corrected.max() < stock.max() / 4


@pytest.mark.parametrize("stopped", [[CONTROLLER, ADDER], [CONTROLLER]])
def test_deactivation_leaves_no_torque_and_the_chain_starts_again(chain, new_cell, graph, stopped):
    cell = new_cell(graph)
    chained(cell, chain)
    assert abs(cell.added()).max() > 10
    cell.manager.switch([], stopped)
    cell.pause(0.1)
    assert not cell.hardware()[1].any()
    cell.pause(3)
    cell.finish(cell.load_chain(chain))
    assert (error_at_rest(cell) < STICTION).all()


def test_bad_messages_add_nothing(chain, cell):
    cell.graph.stop(chained(cell, chain))
    node, good = cell.graph.node, {"name": JOINTS[::-1], "effort": [1.0, -2.0], "unit": "N m"}
    publisher, sent = (
        node.create_publisher(FrictionCorrection, "friction_correction/correction", 1),
        dict(good),
    )
    node.create_timer(
        0.01, lambda: publisher.publish(FrictionCorrection(valid_for=to_duration(0.25), **sent))
    )
    for bad in {"effort": [np.nan, 1.0]}, {"unit": "A"}, {"effort": [1.0]}, {"effort": [1.0] * 3}:
        for change, added in ({}, [-2, 1]), (bad, [0, 0]):
            sent.update(good | change)
            error_at_rest(cell)
            assert cell.added() == pytest.approx(added, abs=1e-6)
    assert cell.active() == {BROADCASTER, CONTROLLER, ADDER}
    assert "Dropped a correction" in cell.graph.output(cell.process)


def test_the_stock_spawner_loads_the_file_too(chain, new_cell, graph):
    cell = new_cell(graph, spawn=())
    cell.start_node(chain)
    cell.spawn(ADDER, CONTROLLER, "--param-file", chain, "--activate-as-group")
    graph.wait(lambda: abs(cell.added()).max() > 10, "the correction")
    assert there_and_back(cell) < 0.005


def test_a_forward_command_controller_chains_in_and_nothing_is_sent_before_it_writes(
    chain, new_cell, graph
):
    cell = new_cell(graph, spawn=())
    cell.start_node(chain)
    cell.spawn(ADDER, "--param-file", chain)
    values = {"joints": [f"{ADDER}/{joint}" for joint in JOINTS], "interface_name": "effort"}
    cell.manager.load("forward", "forward_command_controller/ForwardCommandController", values)
    cell.manager.configure("forward")
    cell.manager.switch(["forward"], [])
    publisher = graph.node.create_publisher(Float64MultiArray, "forward/commands", 1)
    graph.client(SetBool, "friction_correction/enable")
    cell.pause(1.5)
    before, effort = cell.hardware()
    assert not effort.any()
    publisher.publish(Float64MultiArray(data=[0.0, 0.0]))
    cell.pause(1)
    after, effort = cell.hardware()
    assert effort[0] < -10
    assert after == pytest.approx(before, abs=0.02)


def test_a_chain_of_friction_alone_does_not_let_the_arm_sink_as_it_loads(chain, cell, tmp_path):
    cell.finish(cell.localfit("export", chain.with_name("friction.npz"), "-o", tmp_path))
    before = cell.state().reference.positions
    chained(cell, tmp_path / "chain.yaml")
    assert cell.state().reference.positions == before
    assert cell.added() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("gain", [0.0, 1.0])
@pytest.mark.parametrize("integral", [0.0, 400.0])
def test_loading_never_lets_the_arm_drop_or_pass_its_reference(
    chain, new_cell, graph, gain, integral
):
    cell = new_cell(graph, gains={"i": integral})
    cell.pause(3)
    reference, seen = cell.state().reference.positions, cell.watch()
    cell.start_node(chain, f"gains:=[{gain}]")
    cell.finish(cell.load_chain(chain))
    cell.pause(1)
    sag = (np.array(seen) - reference)[:, 0]
    print(
        f"Sag from {sag[0]:.4f} to {sag[-1]:.4f}, and between {sag.min():.4f} and {sag.max():.4f}."
    )
    assert cell.state().reference.positions == reference
    assert -0.02 < sag.min() <= sag.max() < sag[0] + 0.02


def test_loading_waits_for_a_goal_that_pauses_and_needs_none_of_the_users_files(
    chain, new_cell, graph
):
    cell, file = new_cell(graph, spawn=()), graph.folder / "own.yaml"
    file.write_text(
        f"/**/{CONTROLLER}: {{ros__parameters: {{gains.elbow.ff_velocity_scale: 0.5}}}}"
    )
    cell.spawn(CONTROLLER, "--param-file", file)
    file.unlink()
    cell.pause(2)
    cell.start_node(chain)
    loading = cell.load_chain(chain)
    result = cell.send(cell.state().feedback.positions, 12).get_result_async()
    cell.finish(loading)
    assert result.result().result.error_code == 0
    assert graph.parameters(CONTROLLER)["gains.elbow.ff_velocity_scale"] == 0.5
    assert graph.parameters("friction_correction")["joints.elbow.ff_velocity_scale"] == 0.5


def test_swapped_names_or_a_missing_model_leave_the_controller_as_it_was(chain, cell, tmp_path):
    swapped = f'["{ADDER}/elbow", "{ADDER}/shoulder"]'
    text = chain.read_text().replace(f'["{ADDER}/shoulder", "{ADDER}/elbow"]', swapped)
    (tmp_path / "chain.yaml").write_text(text)
    assert "could run away" in cell.finish(cell.load_chain(tmp_path / "chain.yaml"), 1)
    waiting = cell.load_chain(chain)
    cell.pause(5)
    cell.graph.stop(waiting)
    assert set(cell.manager.controllers()) == cell.active() == {BROADCASTER, CONTROLLER}


def test_an_arm_that_adds_gravity_is_calibrated_without_it(new_cell, graph, tmp_path):
    cell = new_cell(graph, adds_gravity=True)
    assert "adds gravity itself" in cell.finish(cell.calibrate(tmp_path))
    stock = there_and_back(cell)
    chained(cell, tmp_path / "chain.yaml")
    corrected = there_and_back(cell)
    print(f"Stock {1e3 * stock:.1f} mrad, chained {1e3 * corrected:.2f} mrad.")
    assert 5 * corrected < stock


def test_an_arm_that_adds_gravity_does_not_get_it_twice_by_mistake(chain, new_cell, graph):
    cell = new_cell(graph, adds_gravity=True)
    chained(cell, chain)
    assert "add_rigid_body is held back" in diagnostic(
        graph, "friction_correction", WARN, "/diagnostics"
    )
    assert abs(cell.added()).max() < 2
    assert (error_at_rest(cell) < STICTION).all()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_during_calibrate_stops_the_arm_and_keeps_the_bags(cell, tmp_path, how):
    process = cell.calibrate(tmp_path)
    cell.graph.wait(lambda: "run1" in cell.graph.output(process), "the second run")
    cell.graph.wait(lambda: max(map(abs, cell.state().feedback.velocities)) > 0.1, "motion")
    before, _ = cell.hardware()
    process.send_signal(how)
    cell.pause(0.3)
    assert not any(cell.state().reference.velocities)
    assert "The motion was cancelled" in cell.finish(process, 1)
    error_at_rest(cell)
    assert cell.hardware()[0] == pytest.approx(before, abs=0.03)
    assert all(len(read_log(tmp_path / f"{run}_bag")) > 20 for run in ("trial", "run1"))


def test_calibrate_moves_nothing_without_a_yes_or_through_a_correction(chain, cell, tmp_path):
    before = cell.state().reference.positions
    assert "shoulder" in cell.finish(cell.calibrate(tmp_path / "a", answer=b""), 1)
    assert cell.state().reference.positions == before
    chained(cell, chain)
    assert "A correction is being added" in cell.finish(cell.calibrate(tmp_path / "a"), 1)
    cell.graph.call(SetBool, "friction_correction/enable", data=False)
    process = cell.calibrate(tmp_path / "a")
    cell.graph.wait(lambda: "run1" in cell.graph.output(process), "the second run")
    cell.graph.call(SetBool, "friction_correction/enable", data=True)
    assert "A correction is being added" in cell.finish(process, 1)


def test_the_trajectory_routes_example_does_not_let_the_arm_sink(chain, cell):
    cell.graph.start("friction_correction", model=chain.with_name("friction.npz"))
    example = str(Path(__file__).parents[2] / "examples" / "feedforward.py")
    shoulder, elbow = cell.state().reference.positions
    for radians in "0.2", "-0.2":
        cell.finish(cell.graph.start_program([example, "elbow", radians], [], {}))
        cell.pause(0.5)
        assert abs(cell.state().feedback.velocities[1]) > 0.1
        error_at_rest(cell)
    assert cell.state().reference.positions == pytest.approx([shoulder, elbow])
