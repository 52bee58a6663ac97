import shutil
import signal
from itertools import count

import numpy as np
import pytest
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from localfit_ros.friction.control.records import State
from localfit_ros.harness.lockstep import OUTPUTS, LockStep
from localfit_ros.msg import FrictionCorrection, Status
from localfit_ros.nodes.base.node import ERROR, OK, WARN
from localfit_ros.nodes.listener import CorrectionListener
from localfit_ros.nodes.messages import from_trajectory, seconds, to_duration, to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.srv import AddFeedforward
from support.arms import HOME, JOINTS, stribeck
from support.scenarios import SPEED, diagnostic, heard, joint_state

NODE = "friction_correction"
FRICTION = stribeck(np.array(SPEED))


class Arm:
    """The node, fed in lock-step."""

    def __init__(self, graph, model, timeout=30.0, **parameters):
        self.graph, self.stamps = graph, count(1, 0.01)
        self.process = graph.start(NODE, model=model, timeout=timeout, **parameters)
        self.feed = LockStep(graph, NODE)

    def run(self, steps=80, reference=True, **motion):
        for _ in range(steps):
            state = joint_state(next(self.stamps), **motion)
            (self.answer,) = self.feed.send(state, state if reference else None)
        return np.array(self.answer.effort)

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.graph.call(
            SetParameters, f"{NODE}/set_parameters", parameters=parameters
        ).results[0]


@pytest.fixture(scope="module")
def running(shared_graph, arm_files):
    return Arm(shared_graph, arm_files.friction)


@pytest.fixture
def arm(running):
    """A shared node with default settings."""
    yield running
    assert running.set("assist", 0.0).successful


def test_the_states_of_the_library_and_the_message_agree():
    assert all(getattr(FrictionCorrection, state.name) == state for state in State)


def test_gain_enable_and_reload_work_while_it_runs(graph, arm_files, tmp_path):
    model = shutil.copy(arm_files.friction, tmp_path / "model.npz")
    arm = Arm(graph, model, start_enabled=False)
    assert not arm.run().any()
    assert graph.call(SetBool, f"{NODE}/enable", data=True).success
    assert arm.run() == pytest.approx(FRICTION, abs=0.1)

    assert arm.set("gains", [0.5, 0.0]).successful
    assert "gains has 3 numbers" in arm.set("gains", [1.0] * 3).reason
    assert "from 0 to 1.5" in arm.set("gains", [-1.0]).reason
    assert not arm.set("timeout", 1.0).successful
    assert "gains is empty" in arm.set("gains", "").reason
    assert all("cannot be unset" in arm.set(name, None).reason for name in ("gains", "max_torque"))
    assert "assist is [0.2];" in arm.set("assist", [0.2]).reason
    halved = arm.run()
    assert halved == pytest.approx(FRICTION * (0.5, 0), abs=0.05)

    assert graph.call(Trigger, f"{NODE}/reload").success
    model.write_bytes(b"broken")
    failed = graph.call(Trigger, f"{NODE}/reload")
    assert (failed.success, "damaged" in failed.message) == (False, True)
    assert arm.run(1) == pytest.approx(halved, abs=0.01)


def test_a_missing_model_is_explained_and_a_reload_mends_it(graph, arm_files, tmp_path):
    graph.start(NODE, model=tmp_path / "late.npz")
    assert "late.npz: No such file" in diagnostic(graph, NODE, ERROR)
    assert graph.call(AddFeedforward, f"{NODE}/add_feedforward").status.code == Status.UNAVAILABLE
    shutil.copy(arm_files.friction, tmp_path / "late.npz")
    assert graph.call(Trigger, f"{NODE}/reload").success
    assert LockStep(graph, NODE).send(joint_state(1.0))[0].name == list(JOINTS)


def test_bad_parameters_are_each_named_and_nothing_is_published(graph, arm_files):
    node = graph.start(NODE, model=arm_files.friction, timeout=-1, gains="high", max_torqe=[1.0])
    answers = heard(graph, *OUTPUTS[NODE])
    message = diagnostic(graph, NODE, ERROR)
    assert all(cause in message for cause in ("timeout is -1", "'high'", "mean max_torque?"))
    assert not graph.call(Trigger, f"{NODE}/reload").success
    assert graph.node.count_subscribers(f"{graph.namespace}/joint_states") == 0
    assert graph.stop(node) == 0

    # Whatever the node sent, even as it stopped, is heard before this is.
    kind, topic = OUTPUTS[NODE]
    publisher = graph.node.create_publisher(kind, topic, 10)
    graph.wait(publisher.get_subscription_count, "a subscriber")
    publisher.publish(last := kind(unit="the end"))
    graph.wait(lambda: last in answers, "the last message")
    assert answers == [last]


def test_empty_velocity_gives_zero_and_one_warning(arm):
    assert not arm.run(velocity=()).any()
    for _ in range(2):
        assert "velocity is missing" in diagnostic(arm.graph, NODE, WARN)
    assert arm.graph.output(arm.process).count("velocity is missing") == 1


def test_the_last_correction_before_sigint_is_zero(graph, arm_files):
    answers = heard(graph, *OUTPUTS[NODE])
    arm = Arm(graph, arm_files.friction)
    assert arm.run().all()
    assert graph.stop(arm.process, signal.SIGINT) == 0
    graph.wait(lambda: not any(answers[-1].effort), "a zero")
    assert set(answers[-1].state) == {FrictionCorrection.DISABLED}


def test_the_watchdog_fires_with_clock_stopped_and_names_the_topic(graph, arm_files):
    answers = heard(graph, *OUTPUTS[NODE])
    graph.start(NODE, model=arm_files.friction, use_sim_time=True, assist=0.5)
    assert f"{graph.namespace}/joint_states" in diagnostic(graph, NODE, WARN)

    arm = graph.node.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
    gripper = graph.node.create_publisher(JointState, "joint_states", 10)
    stamps, moving = count(1, 0.01), [True]

    def publish():
        stamp = next(stamps)
        if moving:
            arm.publish(joint_state(stamp))
        gripper.publish(joint_state(stamp, [0.0], [0.0], ["finger"]))

    graph.node.create_timer(0.01, publish)
    graph.wait(lambda: answers and answers[-1].effort[0] > 1, "a correction")
    moving.clear()
    graph.wait(lambda: not any(answers[-1].effort), "a zero")
    assert set(answers[-1].state) == {FrictionCorrection.STALE}


@pytest.mark.parametrize("route", ["reference", "controller_state"])
def test_the_reference_is_followed_while_the_arm_is_still_stuck(graph, arm_files, route):
    kind, topic, wanted, parameters = JointState, f"{NODE}/reference", joint_state(0), {}
    if route == "controller_state":
        kind = pytest.importorskip("control_msgs.msg").JointTrajectoryControllerState
        topic, wanted = "arm/controller_state", kind(joint_names=list(JOINTS))
        wanted.reference.positions, wanted.reference.velocities = HOME, SPEED
        parameters = {"controller_state_topic": topic}
    arm = Arm(graph, arm_files.friction, **parameters)
    publisher = graph.node.create_publisher(kind, topic, 10)
    graph.wait(publisher.get_subscription_count, "a subscriber")
    for _ in range(10):
        if route == "controller_state":  # A reference that stands still has no speed.
            wanted.reference.positions = np.add(wanted.reference.positions, 0.001)
        publisher.publish(wanted)
        effort = arm.run(20, reference=False, velocity=(0.0, 0.0))
    assert effort == pytest.approx(FRICTION, abs=0.1)


def test_a_trajectory_comes_back_with_effort(graph, arm_files):
    graph.start(NODE, model=arm_files.friction)
    asked = to_trajectory(
        Trajectory(JOINTS, np.array([0.0, 1.0]), np.array([HOME, np.add(HOME, SPEED)]))
    )
    reply = graph.call(AddFeedforward, f"{NODE}/add_feedforward", trajectory=asked, period=0.01)
    effort = from_trajectory(reply.trajectory).effort
    assert (len(effort), reply.unit, list(effort[-1])) == (101, "N m", [0, 0])
    assert effort[50] == pytest.approx(FRICTION, abs=0.1)
    assert "not checked against a current pose" in reply.status.message

    asked.points[1].positions.pop()
    status = graph.call(AddFeedforward, f"{NODE}/add_feedforward", trajectory=asked).status
    assert (status.code, status.message) == (
        Status.BAD_REQUEST,
        "Point 1 has 1 positions for 2 joints.",
    )


def test_a_listener_reorders_the_correction_and_drops_it_when_the_node_dies(graph, arm_files):
    listener = CorrectionListener(graph.node, ["elbow", "finger", "shoulder"])
    in_amperes = CorrectionListener(graph.node, JOINTS, unit="A")
    arm = Arm(graph, arm_files.friction, timeout=1.0)
    arm.run(200)
    assert listener.correction() == pytest.approx([FRICTION[1], 0, FRICTION[0]], abs=0.1)
    assert not in_amperes.correction().any()
    graph.stop(arm.process, signal.SIGKILL)
    graph.wait(lambda: not listener.correction().any(), "the expiry")


def test_a_listener_keeps_following_the_first_of_two_nodes(graph):
    listener, answers = CorrectionListener(graph.node, JOINTS), heard(graph, *OUTPUTS[NODE])
    publisher = graph.node.create_publisher(*OUTPUTS[NODE], 10)
    graph.wait(lambda: publisher.get_subscription_count() == 2, "the subscribers")
    common = {"name": JOINTS, "unit": "N m", "valid_for": to_duration(60)}
    publisher.publish(FrictionCorrection(sender=1, effort=[1.0, 1.0], **common))
    graph.wait(lambda: listener.correction().any(), "the first node")
    publisher.publish(FrictionCorrection(sender=2, effort=[5.0, 5.0], **common))
    graph.wait(lambda: len(answers) == 2, "the second node")
    graph.spin(lambda: False, 0.2)
    assert list(listener.correction()) == [1, 1]


@pytest.mark.parametrize("fault", [{"effort": [1.0]}, {"holding": [1.0]}])
def test_a_listener_drops_a_correction_of_the_wrong_length(graph, fault):
    listener = CorrectionListener(graph.node, JOINTS)
    publisher = graph.node.create_publisher(*OUTPUTS[NODE], 10)
    graph.wait(publisher.get_subscription_count, "the subscriber")
    good = {"name": JOINTS, "unit": "N m", "valid_for": to_duration(60), "effort": [1.0, 1.0]}
    publisher.publish(FrictionCorrection(**good))
    graph.wait(lambda: listener.correction().any(), "the good correction")
    publisher.publish(FrictionCorrection(**good | fault))
    graph.wait(lambda: listener.correction()[1] == 0, "the bad one")
    assert not listener.correction().any()


def test_a_listener_fades_holding_torque_in_and_out(graph, arm_files):
    listener, torques = CorrectionListener(graph.node, JOINTS), [0.0]
    graph.node.create_timer(0.005, lambda: torques.append(listener.correction()[0]))
    arm = Arm(graph, arm_files.friction, timeout=1.0, add_rigid_body=True)
    weight = arm.run(reference=False, velocity=(0.0, 0.0))[0]
    graph.wait(lambda: arm.run(1, False, velocity=(0.0, 0.0))[0] == torques[-1], "the weight")
    graph.stop(arm.process, signal.SIGTERM)
    graph.wait(lambda: torques[-1] == 0, "the fade")
    assert abs(np.diff(torques)).max() < 0.5 * abs(weight) > 5
    assert abs(np.diff(torques[np.argmax(np.abs(torques)) :])).max() < 0.051 * abs(weight)


def test_the_stream_goes_on_while_a_long_trajectory_is_computed(graph, arm_files):
    arm = Arm(graph, arm_files.friction, learn=True)
    long = to_trajectory(Trajectory(JOINTS, np.array([0.0, 50.0]), np.array([HOME, (1.0, 1.0)])))
    client = graph.client(AddFeedforward, f"{NODE}/add_feedforward")
    reply, answered = client.call_async(AddFeedforward.Request(trajectory=long)), 0
    while not reply.done():
        arm.run(1)
        answered += 1
    assert len(reply.result().trajectory.points) == 10_001
    assert answered > 10


def test_without_a_reference_it_sends_nothing_until_assist_is_set_and_says_so(arm):
    assert not arm.run(reference=False).any()
    assert set(arm.answer.state) == {FrictionCorrection.NO_REFERENCE}
    assert "There is no reference" in diagnostic(arm.graph, NODE, OK)
    assert "from 0 to 0.9" in arm.set("assist", 1.0).reason
    assert arm.set("assist", 0.5).successful
    assert arm.run(reference=False) == pytest.approx(FRICTION / 2, abs=0.05)
    assert set(arm.answer.state) == {FrictionCorrection.ASSISTING}


class Driver:
    """Publishes at a steady rate, while each of `sending` is set."""

    def __init__(self, graph, period, *, stamped):
        self.sending = {"joint_states": True, f"{NODE}/reference": True}
        publishers = {at: graph.node.create_publisher(JointState, at, 10) for at in self.sending}
        stamps, self.answers = count(1, period), heard(graph, *OUTPUTS[NODE])

        def publish():
            stamp = next(stamps) * stamped
            for topic, speed in ((f"{NODE}/reference", SPEED), ("joint_states", (0.0, 0.0))):
                if self.sending[topic]:
                    publishers[topic].publish(joint_state(stamp, velocity=speed))

        graph.node.create_timer(period, publish)
        graph.wait(self.whole, "the whole correction")

    def whole(self):
        return self.answers and np.allclose(self.answers[-1].effort, FRICTION, atol=0.1)


def test_with_zero_stamps_a_dead_reference_expires_in_time(graph, arm_files):
    graph.start(NODE, model=arm_files.friction)
    driver = Driver(graph, 1 / 30, stamped=False)
    driver.sending[f"{NODE}/reference"], since = False, len(driver.answers)
    graph.wait(lambda: not any(driver.answers[-1].effort), "a zero")
    # A busy machine sends fewer states in the timeout and the fade, and never more.
    assert len(driver.answers) - since <= 12


def test_states_at_ten_hertz_get_the_whole_correction_and_it_lasts_between_them(graph, arm_files):
    graph.start(NODE, model=arm_files.friction)
    driver = Driver(graph, 0.1, stamped=True)
    assert seconds(driver.answers[-1].valid_for) > 0.15


def test_states_that_are_too_slow_are_named_as_the_cause(graph, arm_files):
    arm = Arm(graph, arm_files.friction, timeout=0.1)
    arm.stamps = count(1, 0.5)
    assert not arm.run(20).any()
    assert "publish them faster" in diagnostic(graph, NODE, WARN)


def test_when_input_stops_there_is_one_fall_to_zero_whatever_max_rate_is(graph, arm_files):
    graph.start(NODE, model=arm_files.friction, max_rate=[2.0], timeout=0.5)
    driver = Driver(graph, 0.01, stamped=True)
    driver.sending["joint_states"] = False

    def stale():
        return [one for one in driver.answers if one.state[0] == FrictionCorrection.STALE]

    driver.answers.clear()
    graph.wait(lambda: len(stale()) > 3, "silence to be noticed")
    assert not any(any(answer.effort) for answer in stale())


def test_a_second_node_for_the_same_joints_exits_and_one_after_a_kill_does_not(graph, arm_files):
    corrections = heard(graph, FrictionCorrection, "friction_correction/correction")
    first = graph.start("friction_correction", model=arm_files.friction)
    graph.wait(lambda: corrections, "the first node")
    # The second node's host has a clock that is an hour behind.
    behind = (
        "import time; now = time.time_ns; time.time_ns = lambda: now() - 3600 * 10**9; "
        "from localfit_ros.nodes.friction_correction import main; main()"
    )
    second = graph.start_program(["-c", behind], [], {"model": arm_files.friction})
    assert second.wait(60) == 1
    assert first.poll() is None
    assert "Another node corrects" in graph.output(second)
    graph.stop(first, signal.SIGKILL)
    third = graph.start("friction_correction", model=arm_files.friction)
    graph.wait(lambda: "Correcting" in graph.output(third), "the third node")
