"""The user's settings for a correction, and the gains and limits that they give each joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.declared import AUTO, ByName, Switch, by_name_over, parameter
from localfit_ros.errors import InputError
from localfit_ros.friction.control.assist import coupled_joints
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.joints import timeout_parameter


@dataclass(frozen=True)
class CorrectorSettings:
    """The ROS parameters that set the friction correction's gains, limits and modes.

    A list parameter has one number for all joints, or one for each joint in the model's order.
    """

    timeout: float = timeout_parameter()
    gains: Sequence[float] = parameter(
        (1.0,), "The share of the correction that is applied.", 0, 1.5, live=True
    )
    assist: float = parameter(
        0.0,
        "Hand guiding: the share of friction that is cancelled while there is no reference.",
        0,
        0.9,
        live=True,
    )
    correct_gravity: Switch = parameter(
        AUTO,
        "Correct the URDF's gravity error. `auto` does so if the model was fitted on the "
        "controller's own commands.",
        live=True,
    )
    max_torque: Sequence[float] = parameter(
        (),
        "The torque limit in N m, up to half the URDF's effort limit. Empty uses the model's.",
        0,
        live=True,
    )
    max_rate: Sequence[float] = parameter(
        (), "The rate limit in N m/s. Empty uses the model's.", 0.001, live=True
    )
    dead_band: Sequence[float] = parameter(
        (),
        "Hand guiding treats a joint as at rest below this speed in rad/s. Empty uses the model's.",
        0.0001,
        live=True,
    )
    ff_velocity_scale: Sequence[float] = parameter(
        (0.0,),
        "The controller's own velocity feedforward in N m s/rad, so that it is not added twice.",
        live=True,
    )
    joints: ByName = by_name_over(
        gain="gains",
        max_torque="max_torque",
        max_rate="max_rate",
        dead_band="dead_band",
        ff_velocity_scale="ff_velocity_scale",
    )
    ramp_time: float = parameter(
        0.5, "Seconds over which a gain or a holding torque ramps up or down.", 0.01, 60, live=True
    )
    gate_scales_correction: bool = parameter(
        False,
        "Scale the correction by the distance gate's trust, or by zero if the gate is silent.",
        live=True,
    )
    add_rigid_body: bool = parameter(
        False,
        "Also publish gravity and inertia torque. Use it only if neither the arm nor its "
        "controller adds them.",
    )
    learn: bool = parameter(
        False, "Learn a payload and changes in friction online, from measured effort."
    )

    def by_joint(self) -> bool:
        """Return whether any gain or limit is given as a list with a value for each joint.

        Such a list is valid only for a model that has the same joints in the same order.
        """
        lists = self.gains, self.max_torque, self.max_rate, self.dead_band, self.ff_velocity_scale
        return max(map(len, lists)) > 1


DEFAULTS = CorrectorSettings()


class Limits(NamedTuple):
    """The gains, torque limits and modes that result from applying the user's settings to a model.

    Each array has one value for each joint, in the unit of the matching `CorrectorSettings` field.
    """

    gain: Floats
    assist: Floats
    max_torque: Floats
    max_loaded: Floats  # The most that a payload can raise `max_torque` to.
    max_rate: Floats
    dead_band: Floats
    viscous: Floats  # The controller's own velocity feedforward.
    ramp_time: float
    correct_gravity: bool
    holds_without_reference: bool  # Whether gravity is corrected without a reference too.


def limits_for(model: FrictionModel, settings: CorrectorSettings = DEFAULTS) -> Limits:
    """Return each joint's gain and limits, from the user's settings or else the model's defaults.

    Raises:
        InputError: The settings name an unknown joint, or a list has the wrong length.
    """
    if unknown := [name for name in settings.joints if name not in model.joints]:
        raise InputError(
            f"There are parameters for the joint {listed(unknown)}, and the model has "
            f"{listed(model.joints)}."
        )
    if not len(settings.gains):
        raise InputError("gains is empty: give one number, or one for each joint.")

    def each(name: str, key: str, default: Floats) -> Floats:
        if len(given := getattr(settings, name)) not in (0, 1, len(default)):
            raise InputError(
                f"{name} has {len(given)} numbers: give one, or one for each of "
                f"{listed(model.joints)}."
            )
        values = np.array(np.broadcast_to(given, default.shape) if len(given) else default, float)
        for joint, own in settings.joints.items():
            place = model.joints.index(joint)
            values[place] = own.get(key, values[place])
        return values

    max_torque = each("max_torque", "max_torque", model.max_torque)
    max_loaded = each("max_torque", "max_torque", np.where(max_torque > 0, np.inf, 0.0))
    return Limits(
        gain=each("gains", "gain", np.ones(len(model.joints))),
        assist=np.where(coupled_joints(model), 0.0, settings.assist),
        max_torque=np.minimum(max_torque, model.highest_limit),
        max_loaded=np.minimum(max_loaded, model.highest_limit),
        max_rate=each("max_rate", "max_rate", model.max_rate),
        dead_band=each("dead_band", "dead_band", model.dead_band),
        viscous=each("ff_velocity_scale", "ff_velocity_scale", np.zeros(len(model.joints))),
        ramp_time=float(settings.ramp_time),
        correct_gravity=_lacks_gravity(model, settings.correct_gravity),
        holds_without_reference=settings.assist > 0 or settings.add_rigid_body,
    )


def _lacks_gravity(model: FrictionModel, setting: Switch) -> bool:
    """Return whether to correct the URDF's gravity error, given the `correct_gravity` setting.

    The error is the difference between the arm's real gravity torque and the URDF's. `auto`
    corrects it only if the controller is known not to compensate it already. That is known if the
    model was fitted on the controller's commands, or has no URDF and so was fitted against the
    controller's own rigid-body torque. A fit on measured effort cannot tell, because the arm's
    firmware may already compensate masses that the URDF lacks.
    """
    if setting == AUTO:
        return model.source.effort_is_command or model.source.urdf is None
    return bool(setting)
