"""The chainable adder, for those who load it with the spawner."""

import numpy as np
import pytest
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool

from localfit_ros.friction.chain import ADDER
from support.ros2_control import CONTROLLER


def test_the_spawner_chains_the_stock_controller_into_it_and_the_launch_leaves_that(
    chain, new_cell
):
    cell = new_cell(spawn=())
    cell.spawn(ADDER, CONTROLLER, "--param-file", chain, "--activate-as-group")
    cell.connect(chain)
    assert {ADDER, CONTROLLER} < cell.active()
    assert cell.there_and_back() < 0.005
    cell.manager.switch([], [CONTROLLER, ADDER])
    cell.pause(0.1)
    assert not cell.hardware()[1].any()


def test_a_forward_controller_chains_in_and_nothing_is_sent_before_it_writes(chain, new_cell):
    cell = new_cell(spawn=())
    cell.start_node(chain)
    cell.spawn(ADDER, "--param-file", chain)
    joints = [f"{ADDER}/{joint}" for joint in cell.arm.joints]
    values = {"joints": joints, "interface_name": "effort"}
    cell.manager.load("chained", "forward_command_controller/ForwardCommandController", values)
    cell.manager.configure("chained")
    cell.manager.switch(["chained"], [])
    publisher = cell.graph.node.create_publisher(Float64MultiArray, "chained/commands", 1)
    cell.graph.client(SetBool, "friction_correction/enable")
    cell.pause(1.5)
    before, effort = cell.hardware()
    assert not effort.any()
    publisher.publish(Float64MultiArray(data=np.zeros(len(joints))))
    cell.pause(1)
    after, effort = cell.hardware()
    assert abs(effort).max() > 10
    assert after == pytest.approx(before, abs=0.02)
