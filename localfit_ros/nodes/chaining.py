"""Making a running trajectory controller add the correction, with no jump in torque.

The controller keeps its name, so MoveIt needs no change. But its type is fixed when it is loaded,
so it must be loaded again, and a stand-in with the same parameters holds the arm meanwhile. Each of
the two takes over the other's reference and torque in the control cycle in which it is activated.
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
    """Raise unless this is a trajectory controller that commands effort alone."""
    if (found := parameters.get("command_interfaces")) != ["effort"]:
        raise InputError(
            f"{name} commands {found or 'no trajectory'}. A correction can only be added to a "
            "joint_trajectory_controller with command_interfaces: [effort]."
        )


class ChainLoader:
    """Connects a controller to friction_correction, whether it is active, inactive or not loaded.

    Args:
        caller: A node in the controller manager's namespace.
        chain: The contents of chain.yaml.
        say: Receives messages for the user.
    """

    def __init__(self, caller: Caller, chain: Chain, say: Callable[[str], None]) -> None:
        self._caller, self._chain, self._manager = caller, chain, ControllerManager(caller)
        self._name, self._stand_in = chain.controller, f"{chain.controller}_stand_in"
        self._say = say

    def load(self) -> None:
        """Connect the controller. Nothing changes until the friction node answers joint states."""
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
        """Wait until the node answers joint states, and return the joints that it corrects."""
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
        """Return whether the controller must be loaded again, and raise if it cannot be."""
        kind = self._manager.controllers()[self._name].type
        if kind not in (STOCK_TYPE, CONTROLLER_TYPE):
            raise InputError(
                f"{self._name} is a {kind}, and only a {STOCK_TYPE} can be replaced without losing "
                f"any of its behaviour. Chain it into {ADDER} instead."
            )
        if (commanded := found.get("command_joints")) and commanded != found["joints"]:
            raise InputError(f"{self._name} is chained to {commanded} already.")
        # With no limits it was loaded from the user's own file, and not from an earlier chain's.
        outdated = found.get("correction.max_torque") and found | wanted != found
        return bool(kind == STOCK_TYPE or outdated)

    def _replace(self, values: Parameters) -> None:
        """Load the controller again as the corrected type, with the stand-in holding the arm."""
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
        """Load and configure a corrected controller, ready to take over from `predecessor`."""
        manager = self._manager
        manager.unload(name)
        manager.load(name, CONTROLLER_TYPE, values | {"correction.take_over_from": predecessor})
        manager.configure(name)
        if predecessor:  # By the time that we have heard from it, so has the new controller.
            self._state(predecessor)

    def _activate(self) -> bool:
        """Activate the controller, or return False if the user has given its joints to another."""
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
        """Wait until the controller is at rest with no goal, because a switch would abort one."""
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
