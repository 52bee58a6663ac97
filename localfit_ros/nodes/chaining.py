"""Replacing a running joint_trajectory_controller with one that adds the friction correction.

The new controller has the same name, so MoveIt needs no change. A controller's type is fixed when
it is loaded, so the old controller must be unloaded first. Meanwhile, a temporary stand-in
controller with the same parameters holds the arm. At each switch, the incoming controller takes
over the outgoing one's setpoint and torque in the same control cycle, so the torque never jumps.
"""

from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from control_msgs.msg import JointTrajectoryControllerState

from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.friction.chain import (
    ADDER,
    CONTROLLER_TYPE,
    NODE,
    STOCK_TYPE,
    Chain,
    Parameters,
    viscous_terms,
)
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.base.node import LATCHED, LATEST
from localfit_ros.nodes.caller import Caller
from localfit_ros.nodes.controller_manager import ControllerManager
from localfit_ros.signals import deferred_signals

_STILL = 1.0  # Seconds for which the reference must not change.
_RUNNING = GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING


def check_effort_controller(name: str, parameters: Parameters) -> None:
    """Raise InputError unless a controller's `parameters` have `command_interfaces: [effort]`.

    `name` is the controller's name, for the error message.
    """
    if (found := parameters.get("command_interfaces")) != ["effort"]:
        raise InputError(
            f"{name} commands {found or 'no trajectory'}. A correction can only be added to a "
            "joint_trajectory_controller with command_interfaces: [effort]."
        )


class ChainLoader:
    """Makes a trajectory controller add the friction_correction node's torque to its command.

    The controller may be active, inactive or not yet loaded.

    Args:
        caller: A blocking ROS client in the controller manager's namespace.
        chain: The contents of chain.yaml, which names the controller and gives its torque limits.
        say: Receives progress messages for the user.
    """

    def __init__(self, caller: Caller, chain: Chain, say: Callable[[str], None]) -> None:
        self._caller, self._chain, self._manager = caller, chain, ControllerManager(caller)
        self._name, self._stand_in = chain.controller, f"{chain.controller}_stand_in"
        self._say = say

    def load(self) -> None:
        """Make the trajectory controller add the friction correction, reloading it if necessary.

        Nothing is changed until the friction node publishes corrections for current joint states. A
        controller that is already chained into a FrictionAdder is left as it is. Any other is
        activated, unless another controller is using its joints.
        """
        manager, name = self._manager, self._name
        corrected = self._await_node()
        interrupted = manager.is_active(self._stand_in)  # An earlier launch was killed midway.
        if not interrupted and name not in manager.controllers():
            manager.load(name)
        found = self._caller.parameters(self._stand_in if interrupted else name)
        check_effort_controller(name, found)
        self._caller.set_parameters(NODE, viscous_terms(found, corrected))
        if found.get("command_joints") == self._chain.adder_interfaces(found["joints"]):
            self._say(f"{name} now commands the arm through {ADDER}, as it was loaded.")
            return
        wanted = self._chain.correction_parameters(found["joints"])
        if interrupted or self._must_be_replaced(found, wanted):
            self._replace(found | wanted)
        if self._activate():
            self._say(f"{name} now commands the arm with the correction.")
        else:
            self._say(f"{name} will add the correction once you switch to it.")

    def _await_node(self) -> list[str]:
        """Wait for a correction from the friction node that is not stale, and return its joints.

        Raises:
            InputError: The correction's torque unit differs from the unit in chain.yaml.
        """
        unit, topic = self._chain.adder["unit"], self._chain.adder.get("topic")
        correction = self._caller.receive(
            FrictionCorrection,
            topic or f"{NODE}/correction",
            LATEST,
            f"to answer joint states: see what {NODE} has logged",
            lambda one: FrictionCorrection.STALE not in one.state,
        )
        if correction.unit != unit:
            raise InputError(
                f"The model is in {correction.unit}, and the controller takes {unit}. If the arm's "
                "effort interface is in the model's unit too, change `unit` in the chain's file."
            )
        return list(correction.name)

    def _must_be_replaced(self, found: Parameters, wanted: Parameters) -> bool:
        """Return whether the trajectory controller must be reloaded to add the friction correction.

        A reload is needed for a stock joint_trajectory_controller, and for a corrected controller
        whose settings came from a different chain.yaml.

        Args:
            found: The controller's current parameters.
            wanted: The `correction.*` parameters that chain.yaml asks for.

        Raises:
            InputError: The controller has another type, or is already chained to another
                controller.
        """
        kind = self._manager.controllers()[self._name].type
        if kind not in (STOCK_TYPE, CONTROLLER_TYPE):
            raise InputError(
                f"{self._name} is a {kind}, and only a {STOCK_TYPE} can be replaced without losing "
                f"any of its behaviour. Chain it into {ADDER} instead."
            )
        if (commanded := found.get("command_joints")) and commanded != found["joints"]:
            raise InputError(f"{self._name} is chained to {commanded} already.")
        # A controller without torque limits came from the user's own file, not from a chain.yaml.
        outdated = found.get("correction.max_torque") and found | wanted != found
        return bool(kind == STOCK_TYPE or outdated)

    def _replace(self, values: Parameters) -> None:
        """Reload the controller as a CorrectedTrajectoryController with the parameters `values`.

        If the controller is active, wait for its motion to end, and let a temporary stand-in
        controller hold the arm during the reload.
        """
        manager, name, stand_in = self._manager, self._name, self._stand_in
        if CONTROLLER_TYPE not in manager.types():
            raise LocalfitError(
                f"The controller manager does not know {CONTROLLER_TYPE}. Build localfit_ros with "
                "joint_trajectory_controller 4.33 or later, and source it before starting the arm."
            )
        if manager.is_active(name):
            self._load(stand_in, values, predecessor=name)
            try:
                self._await_rest()
            except BaseException:
                manager.unload(stand_in)
                raise
        with deferred_signals():  # Half a swap would leave the arm with the stand-in.
            if manager.is_active(name):
                manager.switch([stand_in], [name])
            if not manager.is_active(stand_in):
                self._load(name, values, predecessor="")
            else:
                try:
                    self._load(name, values, predecessor=stand_in)
                    manager.switch([name], [stand_in])
                except LocalfitError as error:
                    message = f"{error} {stand_in} holds the arm: launch again."
                    raise LocalfitError(message) from error
            manager.unload(stand_in)

    def _load(self, name: str, values: Parameters, predecessor: str) -> None:
        """Load and configure a CorrectedTrajectoryController called `name`, without activating it.

        `values` are the new controller's parameters. When activated, it will take over the setpoint
        and torque of the controller named `predecessor`, unless that name is empty.
        """
        manager = self._manager
        manager.unload(name)
        manager.load(name, CONTROLLER_TYPE, values | {"correction.take_over_from": predecessor})
        manager.configure(name)
        if predecessor:  # Once its state has reached us, it has reached the new controller too.
            self._state(predecessor)

    def _activate(self) -> bool:
        """Activate the trajectory controller and return True, if its joints are free.

        If another controller has claimed any of those joints, return False without switching.
        """
        manager, name = self._manager, self._name
        if manager.controllers()[name].state == "unconfigured":
            manager.configure(name)
        others = manager.controllers()
        needed = others.pop(name).required_command_interfaces
        claimed = [interface for one in others.values() for interface in one.claimed_interfaces]
        if _joints_of(needed) & _joints_of(claimed):
            return False
        manager.switch([name], [])
        return True

    def _await_rest(self) -> None:
        """Wait until the trajectory controller has no running goal and its setpoint is constant.

        Switching controllers during a motion would abort the goal.
        """
        goals: list[GoalStatusArray] = [GoalStatusArray()]
        topic = f"{self._name}/follow_joint_trajectory/_action/status"
        self._caller.node.create_subscription(GoalStatusArray, topic, goals.append, LATCHED)

        def at_rest() -> bool:
            # Positions are compared, as the controller repeats a goal's last velocity for ever.
            before = self._state(self._name).reference.positions
            self._caller.spin(lambda: False, _STILL)
            moved = self._state(self._name).reference.positions != before
            return not (moved or any(goal.status in _RUNNING for goal in goals[-1].status_list))

        if not at_rest():
            self._say(f"Waiting for {self._name} to finish its motion ...")
            self._caller.wait(at_rest, f"{self._name} to be at rest for {_STILL:g} s")

    def _state(self, controller: str) -> Any:
        topic = f"{controller}/controller_state"
        return self._caller.receive(JointTrajectoryControllerState, topic, LATEST, "to arrive")


def _joints_of(interfaces: list[str]) -> set[str]:
    return {interface.rpartition("/")[0] for interface in interfaces}
