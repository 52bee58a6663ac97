import runpy
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.grasp.store import GraspStore
from localfit_ros.msg import RecalledGrasp
from localfit_ros.nodes.messages import from_trajectory, to_grasp, to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from support.arms import HOME, JOINTS, URDF, stribeck
from support.grasps import at
from support.scenarios import heard, joint_state

EXAMPLES = Path(__file__).parents[2] / "examples"


def stand_still(graph):
    publisher, stamps = graph.node.create_publisher(JointState, "joint_states", 10), count(1, 0.01)
    graph.node.create_timer(
        0.01, lambda: publisher.publish(joint_state(next(stamps), velocity=(0.0, 0.0)))
    )


def test_the_planner_learns_and_records_no_planning_failure(graph, tmp_path):
    graph.start("grasp_memory", store=tmp_path / "new.db")
    planner = graph.start_program([str(EXAMPLES / "planner.py")], [], {})
    assert planner.wait(120) == 0
    outcomes = [line.split()[-1] for line in graph.output(planner).splitlines()]
    assert outcomes[-10:].count("held") >= 8
    with GraspStore(tmp_path / "new.db") as opened:
        stored, _ = opened.read()
    assert len(stored) == 20
    assert np.array_equal(stored.held, abs(stored.values[:, 4]) < 0.025)


def test_a_recalled_grasp_becomes_a_moveit_grasp():
    pytest.importorskip("moveit_msgs")
    recalled = RecalledGrasp(id="one", grasp=to_grasp(at(0.0)), hold_probability=0.9)
    recalled.pose.header.frame_id = "world"
    convert = runpy.run_path(str(EXAMPLES / "moveit_grasp.py"))["to_moveit"]
    grasp = convert(recalled, "tool0", ["left", "right"])
    assert (grasp.grasp_pose, grasp.grasp_quality) == (recalled.pose, 0.9)
    assert list(grasp.grasp_posture.points[0].positions) == [0.025, 0.025]
    assert grasp.pre_grasp_approach.direction.header.frame_id == "tool0"


def test_the_effort_controller_adds_the_correction_to_its_own_torque(graph, arm_files):
    graph.start("friction_correction", model=arm_files.friction, timeout=1.0)
    gains = {"stiffness": [0.0, 0.0], "damping": [0.0, 0.0]}
    parameters = {"urdf": arm_files.urdf, "joints": list(JOINTS), **gains}
    graph.start_program([str(EXAMPLES / "effort_controller.py")], [], parameters)
    commands = heard(graph, Float64MultiArray, "forward_effort_controller/commands")
    wanted = heard(graph, JointState, "friction_correction/reference")
    stand_still(graph)
    graph.wait(lambda: commands, "a command")
    body = RigidBody(URDF, JOINTS)
    assert commands[-1].data == pytest.approx(body.gravity(HOME))

    speed = np.array([0.02, -0.02])
    line = Trajectory(JOINTS, np.array([0, 60.0]), np.array([HOME, HOME + 60 * speed]))
    publisher = graph.node.create_publisher(JointTrajectory, "effort_controller/trajectory", 1)
    graph.wait(publisher.get_subscription_count, "the controller")
    publisher.publish(to_trajectory(line))

    def corrected():
        added = commands[-1].data - body.torque(wanted[-1].position, speed, (0, 0))
        return np.allclose(added, stribeck(speed), atol=0.2)

    graph.wait(lambda: wanted and corrected(), "the correction in the command")


def test_plan_add_execute_sends_a_trajectory_with_effort(graph, arm_files):
    graph.start("friction_correction", model=arm_files.friction)
    sent = heard(graph, JointTrajectory, "joint_trajectory_controller/joint_trajectory")
    stand_still(graph)
    graph.start_program([str(EXAMPLES / "feedforward.py"), "elbow", "0.4"], [], {})
    graph.wait(lambda: sent, "a trajectory")
    motion = from_trajectory(sent[0])
    assert motion.position[-1] == pytest.approx(np.add(HOME, (0, 0.4)))
    assert motion.effort[200] == pytest.approx((0, stribeck(motion.velocity[200, 1])), abs=0.1)
