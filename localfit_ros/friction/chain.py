"""Writes and reads chain.yaml, which connects friction_correction to a trajectory controller.

The launch file reads chain.yaml to load a CorrectedTrajectoryController, which adds the correction
itself. chain.yaml is also a parameter file for the ros2_control spawner, for users who instead
chain the stock joint_trajectory_controller into a FrictionAdder controller.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from localfit_ros.declared import AUTO
from localfit_ros.errors import FileError, InputError
from localfit_ros.friction.control.constants import HEADROOM
from localfit_ros.friction.control.rigid_body_torque import total_limit
from localfit_ros.friction.effort_limits import RISE_TIME, SHARE_OF_MOTOR
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed, refuse_repeats

CHAIN = "chain.yaml"
ADDER, ADDER_TYPE = "friction_adder", "localfit_ros/FrictionAdder"
CONTROLLER_TYPE = "localfit_ros/CorrectedTrajectoryController"
STOCK_TYPE = "joint_trajectory_controller/JointTrajectoryController"
NODE, GATE = "friction_correction", "distance_gate"

Parameters = dict[str, Any]

_LIMITS = "max_torque", "max_rate"  # Each is a list, in the order of the joints.
_NOTE = """\
# Load with: ros2 launch localfit_ros localfit.launch.py chain:=<this file>
# The launch gives the controller the limits under friction_adder, and loads no adder.
# If you spawn the adder yourself, keep the order of the lists of joints, or the arm runs away.
"""


class Chain(NamedTuple):
    """The contents of chain.yaml, which connects the friction node to a trajectory controller.

    Attributes:
        controller: The trajectory controller's name.
        adder: The ROS parameters of the FrictionAdder, the controller that adds the correction to
            the trajectory controller's command.
        node: The ROS parameters of the friction_correction node.
        gate: The ROS parameters of the distance_gate node, which may be empty.
    """

    controller: str
    adder: Parameters
    node: Parameters
    gate: Parameters

    def adder_interfaces(self, joints: Sequence[str]) -> list[str]:
        """Return the `command_joints` that route a trajectory controller through the adder.

        Each name is `friction_adder/<joint>`. The FrictionAdder controller receives the commands
        there, and adds the friction correction to them.
        """
        return [f"{ADDER}/{joint}" for joint in joints]

    def correction_parameters(self, joints: Sequence[str]) -> Parameters:
        """Return the `correction.*` ROS parameters for a CorrectedTrajectoryController.

        That controller adds the friction correction to its own command. The torque and rate limits
        are reordered to match `joints`, the controller's joint list.

        Raises:
            InputError: `joints` are not the joints that this chain.yaml was written for.
        """
        ours = self.adder["joints"]
        if sorted(joints) != sorted(ours):
            raise InputError(
                f"{self.controller} has the joints {listed(joints)}, and the chain is for "
                f"{listed(ours)}: export it with --joints {','.join(joints)}."
            )
        values = {key: value for key, value in self.adder.items() if key != "joints"}
        for key in _LIMITS:
            values[key] = [float(values[key][ours.index(joint)]) for joint in joints]
        return {f"correction.{key}": value for key, value in values.items()}

    def text(self) -> str:
        """Return the text of chain.yaml, as a ROS parameter file that works in any namespace."""
        joints = self.adder["joints"]
        sections = {
            ADDER: {"type": ADDER_TYPE, **self.adder},
            self.controller: {"joints": joints, "command_joints": self.adder_interfaces(joints)},
            NODE: self.node,
            GATE: self.gate,
        }
        # JSON quotes every string. Left bare, a joint named y would be read as true.
        return _NOTE + "".join(
            f"\n/**/{node}:\n  ros__parameters:\n"
            + "".join(f"    {key}: {_json(value)}\n" for key, value in parameters.items())
            for node, parameters in sections.items()
            if parameters
        )


def chain_for(
    model: FrictionModel, path: Path, controller: str, joints: Sequence[str], *, rigid_body: bool
) -> Chain:
    """Return the chain.yaml settings that connect a friction model to a trajectory controller.

    Args:
        model: The friction model, which determines the torque and rate limits.
        path: The file in which the model is saved.
        controller: The trajectory controller's name.
        joints: The controller's joints, in the controller's order.
        rigid_body: Whether the friction node must also supply gravity and inertia torque.
    """
    check_controller_name(controller)
    refuse_repeats(joints, "joint")
    if not set(joints) & set(model.joints):
        raise InputError(f"The model has {listed(model.joints)}, and none of {listed(joints)}.")
    if rigid_body and model.source.gravity_built_in:
        raise InputError(
            "The model is of an arm that adds gravity itself, so leave out --add-rigid-body."
        )
    highest = model.highest_limit
    most = np.where(np.isfinite(highest), highest, HEADROOM * model.max_torque)
    rate = most / RISE_TIME
    if rigid_body:
        most = total_limit(model)
        rate = SHARE_OF_MOTOR * most / RISE_TIME

    def in_order(values: Sequence[float], least: float) -> list[float]:
        by_joint = dict(zip(model.joints, values, strict=True))
        return [round(max(by_joint.get(joint, 0.0), least), 3) for joint in joints]

    adder = {
        "joints": list(joints),
        "unit": "N m",  # The unit of an effort interface, so that a model in another is noticed.
        "max_torque": in_order(most.tolist(), 0.0),
        "max_rate": in_order(rate.tolist(), 1.0),
    }
    node = {
        "model": str(path.absolute()),
        "controller_state_topic": f"{controller}/controller_state",
        "add_rigid_body": rigid_body,
        # A controller with no gravity compensation does not cover the URDF's mass errors either.
        "correct_gravity": rigid_body or AUTO,
    }
    return Chain(controller, adder, node, {})


def viscous_terms(controller: Parameters, joints: Sequence[str]) -> Parameters:
    """Return friction node parameters that copy each joint's `ff_velocity_scale` gain.

    `controller` holds the trajectory controller's ROS parameters. The friction node subtracts that
    velocity feedforward from its correction, so that viscous friction is not compensated twice.
    """
    scales = {joint: controller.get(f"gains.{joint}.ff_velocity_scale", 0.0) for joint in joints}
    return {f"joints.{joint}.ff_velocity_scale": scale for joint, scale in scales.items()}


def check_controller_name(name: str) -> None:
    """Raise InputError unless this is a valid name for a trajectory controller."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in (ADDER, NODE, GATE):
        raise InputError(f"{name!r} is not a controller's name, such as arm_controller.")


def read_chain(path: Path) -> Chain:
    """Read a chain.yaml, and raise FileError if it is missing or incomplete."""
    try:
        sections = yaml.safe_load(path.read_bytes())
        found = {
            name.removeprefix("/**/"): one["ros__parameters"] for name, one in sections.items()
        }
        (controller,) = (name for name, one in found.items() if "command_joints" in one)
        adder = {key: value for key, value in found[ADDER].items() if key != "type"}
        chain = Chain(controller, adder, found[NODE], found.get(GATE, {}))
        chain.correction_parameters(adder["joints"])["correction.unit"]  # Raises if any is absent.
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(
            f"{path} is not a {CHAIN} from `localfit calibrate` or `localfit export`."
        ) from error
    return chain


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
