"""The ros2_control chain: a trajectory controller, then the adder, then the hardware.

The controller pairs `joints` with `command_joints` by position, and two swapped names make the
arm run away. So both lists come from one, here.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from localfit_ros.errors import FileError, InputError
from localfit_ros.friction.ceiling import RISE_TIME, SHARE_OF_MOTOR
from localfit_ros.friction.control.model_torque import total_limit
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed, refuse_repeats

CHAIN = "chain.yaml"
ADDER, ADDER_TYPE = "friction_adder", "localfit_ros/FrictionAdder"
NODE, GATE = "friction_correction", "distance_gate"

Parameters = dict[str, Any]

_HEADROOM = 2.0  # The adder's clamp over the model's, where the URDF has no effort limit.
_SLOWEST_FADE, _SLOWEST_RAMP = 2.0, 10.0  # Seconds.
_NOTE = """\
# Load with: ros2 launch localfit_ros localfit.launch.py chain:=<this file>
# Do not edit the lists of joints. They are paired by position, and a swap makes the arm run away.
"""


class Chain(NamedTuple):
    """The parameters of each part."""

    controller: str
    adder: Parameters
    node: Parameters
    gate: Parameters

    def controller_parameters(self, joints: Sequence[str]) -> Parameters:
        """What chains the controller, if it has its joints in this order."""
        if sorted(joints) != sorted(self.adder["joints"]):
            raise InputError(
                f"{self.controller} has the joints {listed(joints)}, and the chain is for "
                f"{listed(self.adder['joints'])}: export it with --joints {','.join(joints)}."
            )
        return {"joints": list(joints), "command_joints": [f"{ADDER}/{one}" for one in joints]}

    def suit(self, controller: Parameters, joints: Sequence[str]) -> None:
        """Allow for a live controller's gains. `joints` are the model's."""
        self.node.update({k: v for k, v in viscous_terms(controller, joints).items() if v})
        gains = [
            [controller.get(f"gains.{joint}.{term}", 0.0) for term in "pi"] for joint in joints
        ]
        if self.node["add_rigid_body"] and (times := [p / i for p, i in gains if i > 0]):
            # The integral must have time to give the arm's weight up, and to take it back.
            self.adder["fade_time"] = round(min(max(4 * max(times), 0.1), _SLOWEST_FADE), 2)
            self.node["ramp_time"] = round(min(max(10 * max(times), 0.5), _SLOWEST_RAMP), 2)

    def text(self) -> str:
        """A ROS parameter file, for any namespace."""
        sections = {
            ADDER: {"type": ADDER_TYPE, **self.adder},
            self.controller: self.controller_parameters(self.adder["joints"]),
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
    """For the model that is stored at `path`, and a controller of these joints."""
    check_controller_name(controller)
    refuse_repeats(joints, "joint")
    if not set(joints) & set(model.joints):
        raise InputError(f"The model has {listed(model.joints)}, and none of {listed(joints)}.")
    ceiling = model.torque_ceiling
    most = np.where(np.isfinite(ceiling), ceiling, _HEADROOM * model.max_torque)
    rate = most / RISE_TIME
    if rigid_body:
        most = total_limit(model)
        rate = SHARE_OF_MOTOR * most / RISE_TIME

    def in_order(values: Sequence[float], least: float) -> list[float]:
        by_joint = dict(zip(model.joints, values, strict=True))
        return [round(max(by_joint.get(joint, 0.0), least), 3) for joint in joints]

    adder = {
        "joints": list(joints),
        "unit": "N m",  # Of an effort interface. A model in another unit must not pass unnoticed.
        "max_torque": in_order(most.tolist(), 0.0),
        "max_rate": in_order(rate.tolist(), 1.0),
    }
    node = {
        "model": str(path.absolute()),
        "controller_state_topic": f"{controller}/controller_state",
        "add_rigid_body": rigid_body,
    }
    return Chain(controller, adder, node, {})


def viscous_terms(controller: Parameters, joints: Sequence[str]) -> Parameters:
    """The node's parameters that keep it from adding what the controller adds already."""
    scales = {joint: controller.get(f"gains.{joint}.ff_velocity_scale", 0.0) for joint in joints}
    return {f"joints.{joint}.ff_velocity_scale": scale for joint, scale in scales.items()}


def check_controller_name(name: str) -> None:
    """Raise unless a trajectory controller could have this name."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in (ADDER, NODE, GATE):
        raise InputError(f"{name!r} is not a controller's name, such as arm_controller.")


def read_chain(path: Path) -> Chain:
    """A chain's file, unless its lists of joints disagree."""
    try:
        sections = yaml.safe_load(path.read_bytes())
        found = {
            name.removeprefix("/**/"): one["ros__parameters"] for name, one in sections.items()
        }
        (controller,) = (name for name, one in found.items() if "command_joints" in one)
        adder = {key: value for key, value in found[ADDER].items() if key != "type"}
        chain = Chain(controller, adder, found[NODE], found.get(GATE, {}))
        _check_pairs(path, found[controller], chain)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError:
        raise
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise FileError(
            f"{path} is not a {CHAIN} from `localfit calibrate` or `localfit export`."
        ) from error
    return chain


def _check_pairs(path: Path, written: Mapping[str, Any], chain: Chain) -> None:
    joints = chain.adder["joints"]
    wanted = chain.controller_parameters(joints)["command_joints"]
    if (written["joints"], written["command_joints"]) != (joints, wanted):
        raise InputError(
            f"The lists of joints in {path} disagree, and the arm could run away: write it again "
            "with `localfit export`."
        )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
