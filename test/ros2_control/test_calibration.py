"""`localfit calibrate` and the trajectory example, under real ros2_control."""

import shlex
import signal
from itertools import count
from pathlib import Path

import pytest
from rosgraph_msgs.msg import Clock
from std_srvs.srv import SetBool
from trajectory_msgs.msg import JointTrajectory

from localfit_ros.logs import read_log
from localfit_ros.nodes.base.node import LATEST
from localfit_ros.nodes.messages import to_time
from support.ros2_control import CONTROLLER


def sent_on_the_topic(cell):
    """A list that fills with trajectories that are sent best effort, and not by the action."""
    sent, topic = [], f"{CONTROLLER}/joint_trajectory"
    cell.graph.node.create_subscription(JointTrajectory, topic, sent.append, LATEST)
    return sent


def test_an_arm_that_adds_gravity_is_calibrated_without_it(new_cell, tmp_path):
    cell = new_cell(adds_gravity=True)
    assert "adds gravity itself" in cell.finish(cell.calibrate(tmp_path))
    stock = cell.there_and_back()
    cell.connect(tmp_path / "chain.yaml")
    corrected = cell.there_and_back()
    print(f"Stock {1e3 * stock:.1f} mrad, corrected {1e3 * corrected:.2f} mrad.")
    assert 5 * corrected < stock


def test_the_printed_launch_line_works_on_sim_time_and_another_topic(new_cell, graph, tmp_path):
    clock, ticks = graph.node.create_publisher(Clock, "/clock", 1), count(1)
    graph.node.create_timer(
        0.002, lambda: clock.publish(Clock(clock=to_time(2_000_000 * next(ticks))))
    )
    cell = new_cell(spawn=(), broadcaster=False, rules=("--ros-args", "-p", "use_sim_time:=true"))
    remapping = "--controller-ros-args", "-r joint_states:=arm/joint_states"
    cell.spawn("joint_state_broadcaster", CONTROLLER, *remapping)
    cell.pause(2)
    assert "--joint-states-topic" in cell.finish(cell.calibrate(tmp_path / "refused"), 1)
    printed = cell.finish(
        cell.calibrate(tmp_path / "a", "--joint-states-topic", "arm/joint_states")
    )
    (line,) = (line for line in printed.splitlines() if line.startswith("ros2 launch"))
    process = graph.start_command(shlex.split(line))
    try:
        graph.wait(lambda: "now commands" in graph.output(process), "the launch")
        assert graph.parameters("friction_correction")["use_sim_time"]
        assert cell.there_and_back() < 0.005
    finally:
        graph.stop(process, signal.SIGINT)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_during_calibrate_stops_the_arm_and_keeps_the_bags(cell, tmp_path, how):
    process, on_topic = cell.calibrate(tmp_path), sent_on_the_topic(cell)
    cell.graph.wait(lambda: "run1" in cell.graph.output(process), "the second run")
    cell.graph.wait(lambda: max(map(abs, cell.state().feedback.velocities)) > 0.1, "motion")
    before, _ = cell.hardware()
    process.send_signal(how)
    cell.pause(0.3)
    assert not any(cell.state().reference.velocities)
    assert "The motion was cancelled" in cell.finish(process, 1)
    cell.error_at_rest()
    assert cell.hardware()[0] == pytest.approx(before, abs=0.03)
    assert all(len(read_log(tmp_path / f"{run}_bag")) > 20 for run in ("trial", "run1"))
    assert not on_topic


def test_calibrate_moves_nothing_without_a_yes_or_through_a_correction(chain, cell, tmp_path):
    before = cell.state().reference.positions
    assert "elbow" in cell.finish(cell.calibrate(tmp_path / "a", answer=b""), 1)
    assert cell.state().reference.positions == before
    cell.connect(chain)
    assert "A correction is being added" in cell.finish(cell.calibrate(tmp_path / "a"), 1)
    cell.graph.call(SetBool, "friction_correction/enable", data=False)
    process = cell.calibrate(tmp_path / "a")
    cell.graph.wait(lambda: "run1" in cell.graph.output(process), "the second run")
    cell.graph.call(SetBool, "friction_correction/enable", data=True)
    assert "A correction is being added" in cell.finish(process, 1)


def test_the_trajectory_routes_example_arrives_and_does_not_let_the_arm_sink(chain, cell):
    cell.graph.start("friction_correction", model=chain.with_name("friction.npz"))
    example = str(Path(__file__).parents[2] / "examples" / "feedforward.py")
    start, elbow = cell.state().reference.positions, cell.arm.joints.index("elbow")
    on_topic = sent_on_the_topic(cell)
    for radians, offset in (0.2, 0.2), (-0.2, 0.0):
        cell.finish(cell.graph.start_program([example, "elbow", str(radians)], [], {}))
        assert cell.state().reference.positions[elbow] == pytest.approx(start[elbow] + offset)
    assert cell.state().reference.positions == pytest.approx(start)
    assert not on_topic
