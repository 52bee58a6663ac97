"""Things go wrong while the correction carries the arm, under real ros2_control."""

import signal
from itertools import count

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock

from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import WARN
from localfit_ros.nodes.messages import to_duration, to_time
from support.ros2_control import BROADCASTER, CONTROLLER, largest_step, travel
from support.scenarios import diagnostic

TOPIC = "friction_correction/correction"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_losing_the_node_leaves_the_stock_controller_and_a_restart_mends_it(chain, cell, how):
    cell.move(cell.arm.far)
    stock = cell.error_at_rest()
    node = cell.connect(chain)
    cell.move(cell.arm.near)
    try:
        cell.move(cell.arm.far, meanwhile=lambda: node.send_signal(how))
        left = cell.error_at_rest()
        print(f"Stock {1e3 * stock.max():.0f} mrad, with the node lost {1e3 * left.max():.0f}.")
        assert (left < stock + 2 * cell.arm.stiction()).all()
        assert cell.added() == pytest.approx(0, abs=1e-3)
    finally:
        node.send_signal(signal.SIGCONT)
    if how != signal.SIGSTOP:
        cell.start_node(chain)
    assert "now commands" in cell.finish(cell.load_chain(chain))
    assert cell.there_and_back() < stock.max() / 20


@pytest.mark.parametrize("integral_time", [np.inf, 0.5])
def test_a_short_stall_is_no_worse_than_a_long_one(chain, new_cell, integral_time):
    cell = new_cell(integral_time=integral_time)
    node, dips = cell.connect(chain), []
    for seconds in 0.15, 0.3, 5:
        cell.pause(3)
        seen = cell.watch()
        node.send_signal(signal.SIGSTOP)
        cell.pause(seconds)
        node.send_signal(signal.SIGCONT)
        cell.pause(2)
        dips.append(travel(seen))
        assert largest_step(seen) < 0.05 * abs(seen[0][1]).max()
    print(f"Stalls of 0.15, 0.3 and 5 s move the arm by {np.round(1e3 * np.array(dips), 1)} mrad.")
    assert max(dips[:2]) <= dips[2] + 0.002
    assert integral_time == np.inf or max(dips) < 0.005  # The integral takes the weight over.


def test_a_pause_of_the_clock_makes_no_step(chain, new_cell, graph):
    clock, ticks, paused = graph.node.create_publisher(Clock, "clock", 1), count(1), []
    graph.node.create_timer(
        0.002, lambda: paused or clock.publish(Clock(clock=to_time(2_000_000 * next(ticks))))
    )
    rules = "--ros-args", "-p", "use_sim_time:=true", "-r", f"/clock:={graph.namespace}/clock"
    cell = new_cell(rules=rules)
    cell.connect(chain)
    cell.pause(3)
    seen = cell.watch()
    for seconds in 0.2, 3:
        paused.append(True)
        cell.pause(seconds)
        paused.clear()
        cell.pause(2)
    print(f"Step {largest_step(seen):.3f} N m, and {1e3 * travel(seen):.1f} mrad.")
    assert abs(cell.added()).max() > 10
    assert np.ptp(np.array(seen)[:, 1], axis=0).max() < 0.05 * abs(seen[0][1]).max()
    assert travel(seen) < 0.002


def test_a_cancelled_goal_stops_where_it_is(chain, cell):
    def cancelled():
        cell.move(cell.arm.near)
        goal = cell.send(cell.arm.far, 2.5)
        cell.pause(1.2)
        goal.cancel_goal_async()
        return cell.error_at_rest().max()

    stock = cancelled()
    cell.connect(chain)
    corrected = cancelled()
    print(f"Stock {1e3 * stock:.0f} mrad, corrected {1e3 * corrected:.0f} mrad.")
    assert corrected < min(stock, cell.arm.stiction().max())


def publish(cell, fields):
    publisher = cell.graph.node.create_publisher(FrictionCorrection, TOPIC, 1)
    lifetime = to_duration(0.25)
    return cell.graph.node.create_timer(
        0.01, lambda: publisher.publish(FrictionCorrection(valid_for=lifetime, **fields))
    )


def test_bad_messages_add_nothing(chain, cell):
    cell.graph.stop(cell.connect(chain))
    effort = np.linspace(1, -2, len(cell.arm.joints)).tolist()
    good = {"name": cell.arm.joints[::-1], "effort": effort, "holding": [], "unit": "N m"}
    publish(cell, sent := dict(good))
    faults = {"effort": [np.nan, *effort[1:]]}, {"unit": "A"}, {"effort": [1.0]}, {"holding": [1.0]}
    for bad in faults:
        for change, added in ({}, effort[::-1]), (bad, 0):
            sent.update(good | change)
            cell.error_at_rest()
            assert cell.added() == pytest.approx(added, abs=1e-3)
    assert cell.active() == {BROADCASTER, CONTROLLER}
    assert "Dropped a correction" in cell.graph.output(cell.process)


def test_the_controller_keeps_following_the_first_of_two_publishers(chain, cell):
    cell.connect(chain)
    cell.error_at_rest()
    seen, joints = cell.watch(), cell.arm.joints
    publish(cell, {"name": joints, "effort": [0.0] * len(joints), "unit": "N m"})
    cell.pause(3)
    assert "another node is correcting" in cell.graph.output(cell.process)
    assert travel(seen) < 0.002


def test_an_arm_that_adds_gravity_does_not_get_it_twice_by_mistake(chain, new_cell):
    cell = new_cell(adds_gravity=True)
    cell.connect(chain)
    said = diagnostic(cell.graph, "friction_correction", WARN, "/diagnostics")
    assert "add_rigid_body is held back" in said
    assert abs(cell.added()).max() < 2
    assert (cell.error_at_rest() < cell.arm.stiction()).all()


def test_effort_that_is_net_of_friction_as_in_gazebo_raises_no_warning(chain, new_cell):
    cell, answers = new_cell(effort_state="net"), []
    cell.connect(chain)
    cell.graph.node.create_subscription(FrictionCorrection, TOPIC, answers.append, 10)
    for _ in range(2):
        for target in cell.arm.near, np.add(cell.arm.near, 0.3):
            cell.move(target, 2)
    assert all(answer.model_fits for answer in answers)
    assert min(min(answer.misfit) for answer in answers) < 0.9  # So the check did run.
