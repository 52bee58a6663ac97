"""Put the adder under a trajectory controller, which keeps its name and never lets go of the arm.

A controller takes its `command_joints` only when it is loaded. So a stand-in with the same gains
holds the arm while the real one is loaded again.
"""

from collections.abc import Sequence
from typing import Any

from control_msgs.msg import JointTrajectoryControllerState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.friction.chain import ADDER, ADDER_TYPE, NODE, Chain, Parameters
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import LATEST
from localfit_ros.nodes.caller import Caller
from localfit_ros.nodes.controller_manager import ControllerManager
from localfit_ros.signals import deferred_signals

_RAMP = 1.0  # Seconds for the node to reach its whole torque.


def check_effort_controller(name: str, parameters: Parameters) -> None:
    """Raise unless this is a trajectory controller that commands effort alone."""
    if (found := parameters.get("command_interfaces")) != ["effort"]:
        raise InputError(
            f"{name} commands {found or 'no trajectory'}. A correction can only be added to a "
            "joint_trajectory_controller with command_interfaces: [effort]."
        )


def load_chain(caller: Caller, chain: Chain) -> None:
    """Leave the chain active, from whichever state the controller is in."""
    manager, name = ControllerManager(caller), chain.controller
    if name not in manager.controllers():
        manager.load(name)
    found = caller.parameters(name)
    check_effort_controller(name, found)
    wanted = chain.controller_parameters(found["joints"])
    if found.get("command_joints") not in (None, [], found["joints"], wanted["command_joints"]):
        raise InputError(f"{name} is chained to {found['command_joints']} already.")
    _await_correction(caller, chain)

    with deferred_signals():  # Half a swap would leave the arm with the stand-in.
        _prepare_adder(manager, caller, chain.adder)
        stand_in = f"{name}_stand_in"
        if found.get("command_joints") != wanted["command_joints"]:
            _reload(manager, caller, chain, stand_in, found | wanted)
        elif manager.controllers()[name].state == "unconfigured":
            manager.configure(name)
        _hand_over(manager, caller, chain, stand_in, name)
        if stand_in in manager.controllers():
            manager.unload(stand_in)


def _await_correction(caller: Caller, chain: Chain) -> None:
    """The controllers are left as they are unless the node works."""
    message = caller.receive(
        FrictionCorrection,
        chain.adder.get("topic", f"{NODE}/correction"),
        LATEST,
        f"to answer joint states: see what {NODE} has logged",
        lambda one: FrictionCorrection.STALE not in one.state,
    )
    if message.unit != chain.adder["unit"]:
        raise InputError(
            f"The model is in {message.unit}, and {ADDER} takes {chain.adder['unit']}. If the "
            "arm's effort interface is in the model's unit too, change `unit` in the chain's file."
        )
    caller.spin(lambda: False, _RAMP)


def _prepare_adder(manager: ControllerManager, caller: Caller, values: Parameters) -> None:
    loaded = manager.controllers().get(ADDER)
    if loaded and loaded.state == "active":
        live = caller.parameters(ADDER)
        if changed := [key for key, value in values.items() if live.get(key) != value]:
            raise LocalfitError(
                f"{ADDER} is active with another {changed[0]} than this chain's, which it keeps "
                "until ros2_control is started again."
            )
        return
    if loaded:
        manager.unload(ADDER)
    manager.load(ADDER, ADDER_TYPE, values)
    manager.configure(ADDER)


def _reload(
    manager: ControllerManager, caller: Caller, chain: Chain, stand_in: str, values: Parameters
) -> None:
    name, controllers = chain.controller, manager.controllers()
    if controllers[name].state == "active":
        if stand_in in controllers:
            manager.unload(stand_in)
        manager.load(stand_in, controllers[name].type, values)
        manager.configure(stand_in)
        _hand_over(manager, caller, chain, name, stand_in)
    manager.unload(name)
    manager.load(name, values=values)
    manager.configure(name)


def _hand_over(
    manager: ControllerManager, caller: Caller, chain: Chain, old: str, new: str
) -> None:
    """Activate `new`. If `old` has the arm, wait until that is between two motions."""
    if getattr(manager.controllers().get(old), "state", "") != "active":
        manager.switch([ADDER, new], [])
        return
    publisher = caller.node.create_publisher(JointTrajectory, f"{new}/joint_trajectory", 1)
    caller.wait(publisher.get_subscription_count, f"{new} to listen")
    state = caller.receive(
        JointTrajectoryControllerState,
        f"{old}/controller_state",
        LATEST,
        "to show the arm at rest",
        lambda one: not any(one.reference.velocities),
    )
    manager.switch([ADDER, new], [old])
    if not chain.node.get("add_rigid_body"):
        # A controller starts by holding the sagged pose, and the arm would sag again from there.
        publisher.publish(_hold(state.joint_names, state.reference.positions))
        publisher.wait_for_all_acked()


def _hold(joints: Sequence[str], positions: Any) -> JointTrajectory:
    return JointTrajectory(joint_names=joints, points=[JointTrajectoryPoint(positions=positions)])
