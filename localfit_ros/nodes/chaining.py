"""Put the adder under a trajectory controller, which keeps its name and never lets go of the arm.

A controller takes its `command_joints` only when it is loaded. So a stand-in with the same gains
holds the arm while the real one is loaded again.
"""

from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus, GoalStatusArray
from control_msgs.msg import JointTrajectoryControllerState
from trajectory_msgs.msg import JointTrajectory

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.friction.chain import ADDER, ADDER_TYPE, NODE, Chain, Parameters, viscous_terms
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import LATCHED, LATEST
from localfit_ros.nodes.caller import Caller
from localfit_ros.nodes.controller_manager import ControllerManager
from localfit_ros.nodes.messages import to_trajectory
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.signals import deferred_signals

_RETURN = 3.0  # Seconds in which the reference goes back to where it was.
_RUNNING = GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING


def check_effort_controller(name: str, parameters: Parameters) -> None:
    """Raise unless this is a trajectory controller that commands effort alone."""
    if (found := parameters.get("command_interfaces")) != ["effort"]:
        raise InputError(
            f"{name} commands {found or 'no trajectory'}. A correction can only be added to a "
            "joint_trajectory_controller with command_interfaces: [effort]."
        )


class ChainLoader:
    """`load` leaves the chain active, from whichever state the controller is in."""

    def __init__(self, caller: Caller, chain: Chain) -> None:
        self._caller, self._chain, self._manager = caller, chain, ControllerManager(caller)
        self._name, self._stand_in = chain.controller, f"{chain.controller}_stand_in"
        self._correction = FrictionCorrection()

    def load(self) -> None:
        """The controllers are left as they are unless the node works."""
        manager, name = self._manager, self._name
        if name not in manager.controllers():
            manager.load(name)
        found = self._caller.parameters(name)
        check_effort_controller(name, found)
        wanted = self._chain.controller_parameters(found["joints"])
        commanded = found.get("command_joints") or found["joints"]
        if commanded not in (found["joints"], wanted["command_joints"]):
            raise InputError(f"{name} is chained to {commanded} already.")
        self._await_node(found)
        self._prepare_adder()
        if commanded == wanted["command_joints"]:
            self._activate(None)
            return
        reference = self._await_rest() if manager.is_active(name) else None
        with deferred_signals():  # Half a swap would leave the arm with the stand-in.
            self._reload(found | wanted)
            self._activate(reference)

    def _await_node(self, controller: Parameters) -> None:
        caller, unit = self._caller, self._chain.adder["unit"]
        topic = self._chain.adder.get("topic", f"{NODE}/correction")
        caller.node.create_subscription(FrictionCorrection, topic, self._on_correction, LATEST)
        caller.wait(
            lambda: (
                self._correction.name and FrictionCorrection.STALE not in self._correction.state
            ),
            f"{NODE} to answer joint states: see what it has logged",
        )
        if self._correction.unit != unit:
            raise InputError(
                f"The model is in {self._correction.unit}, and {ADDER} takes {unit}. If the arm's "
                "effort interface is in the model's unit too, change `unit` in the chain's file."
            )
        caller.set_parameters(NODE, viscous_terms(controller, self._correction.name))
        caller.spin(lambda: False, caller.parameters(NODE)["ramp_time"])

    def _on_correction(self, message: FrictionCorrection) -> None:
        self._correction = message

    def _prepare_adder(self) -> None:
        manager, values = self._manager, self._chain.adder
        if manager.is_active(ADDER):
            live = self._caller.parameters(ADDER)
            if changed := [key for key, value in values.items() if live.get(key) != value]:
                raise LocalfitError(
                    f"{ADDER} is active with another {changed[0]} than this chain's, which it "
                    "keeps until ros2_control is started again."
                )
            return
        manager.unload(ADDER)
        manager.load(ADDER, ADDER_TYPE, values)
        manager.configure(ADDER)

    def _await_rest(self) -> Floats:
        """The reference, once the controller has no goal, which a switch would abort."""
        goals: list[GoalStatusArray] = [GoalStatusArray()]
        topic = f"{self._name}/follow_joint_trajectory/_action/status"
        self._caller.node.create_subscription(GoalStatusArray, topic, goals.append, LATCHED)
        self._caller.spin(lambda: goals[1:], 1.0)

        def at_rest(state: JointTrajectoryControllerState) -> bool:
            running = any(goal.status in _RUNNING for goal in goals[-1].status_list)
            return not (running or any(state.reference.velocities))

        return np.array(self._state(self._name, at_rest).reference.positions)

    def _reload(self, values: Parameters) -> None:
        manager, name, stand_in = self._manager, self._name, self._stand_in
        if manager.is_active(name):
            manager.unload(stand_in)
            manager.load(stand_in, manager.controllers()[name].type, values)
            manager.configure(stand_in)
            self._hand_over(name, stand_in, None)
        try:
            manager.unload(name)
            manager.load(name, values=values)
        except LocalfitError as error:
            if manager.is_active(stand_in):
                raise LocalfitError(f"{error} {stand_in} holds the arm: launch again.") from error
            raise

    def _activate(self, reference: Floats | None) -> None:
        manager = self._manager
        if manager.controllers()[self._name].state == "unconfigured":
            manager.configure(self._name)
        if manager.is_active(self._stand_in):
            if reference is None:  # An earlier launch was cut off.
                reference = np.array(self._state(self._stand_in, bool).reference.positions)
            self._hand_over(self._stand_in, self._name, reference)
            self._caller.spin(lambda: False, _RETURN)
        manager.switch([ADDER, self._name], [])
        manager.unload(self._stand_in)

    def _hand_over(self, old: str, new: str, reference: Floats | None) -> None:
        """Switch with no step in torque, and then go slowly to any `reference`.

        A controller starts from the measured pose with no effort, so the arm would drop. It is
        given the old one's effort, which fades as its own error or integral takes that over.
        """
        caller = self._caller
        publisher = caller.node.create_publisher(JointTrajectory, f"{new}/joint_trajectory", 1)
        caller.wait(publisher.get_subscription_count, f"{new} to listen")
        was_adding, state = self._manager.is_active(ADDER), self._state(old, bool)
        joints, pose = tuple(state.joint_names), np.array(state.feedback.positions)
        coming = dict(zip(self._correction.name, self._correction.effort, strict=True))
        effort = np.array(state.output.effort)
        if not was_adding:
            effort -= [coming.get(joint, 0.0) for joint in joints]
        places, efforts = [pose, pose], [effort, effort]
        if reference is not None:
            places[1], efforts[1] = reference, 0 * effort
        motion = Trajectory(
            joints, np.array([0, _RETURN]), np.array(places), effort=np.array(efforts)
        )
        message = to_trajectory(motion)
        self._manager.switch([ADDER, new], [old])
        publisher.publish(message)
        publisher.wait_for_all_acked()

    def _state(self, controller: str, wanted: Any) -> Any:
        kind, topic = JointTrajectoryControllerState, f"{controller}/controller_state"
        return self._caller.receive(kind, topic, LATEST, "to show the arm at rest", wanted)
