"""The settings that bound a correction, and the states in which they can leave a joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.declared import AUTO, ByName, Switch, by_name_over, parameter
from localfit_ros.errors import InputError
from localfit_ros.friction.control.assist import coupled_joints
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed
from localfit_ros.robot.joints import timeout_parameter


class State(IntEnum):
    """Why a joint's correction is what it is. The values are those of the message."""

    ACTIVE = 0
    AT_REST = 1
    UNCORRECTED = 2
    DISABLED = 3
    STALE = 4
    INVALID = 5
    GATED = 6
    LIMITED = 7
    ASSISTING = 8
    NO_REFERENCE = 9


@dataclass(frozen=True)
class CorrectorSettings:
    """The node's parameters that the library uses. A list has one number, or one for each joint."""

    timeout: float = timeout_parameter()
    gains: Sequence[float] = parameter(
        (1.0,), "The share of the correction to apply.", 0, 1.5, live=True
    )
    assist: float = parameter(
        0.0, "Hand guiding: the share of friction to cancel with no reference.", 0, 0.9, live=True
    )
    correct_gravity: Switch = parameter(
        AUTO,
        "Apply the URDF's gravity error. `auto` does so if the model was fitted on commands.",
        live=True,
    )
    max_torque: Sequence[float] = parameter(
        (), "The clamp, up to half the URDF's effort limit. Empty means the model's.", 0, live=True
    )
    max_rate: Sequence[float] = parameter(
        (), "The largest change per second. Empty means the model's.", 0.001, live=True
    )
    dead_band: Sequence[float] = parameter(
        (), "A joint is at rest below this speed. Empty means the model's.", 0.0001, live=True
    )
    ff_velocity_scale: Sequence[float] = parameter(
        (0.0,), "The controller's own effort for each rad/s, which is not added again.", live=True
    )
    joints: ByName = by_name_over(
        gain="gains",
        max_torque="max_torque",
        max_rate="max_rate",
        dead_band="dead_band",
        ff_velocity_scale="ff_velocity_scale",
    )
    ramp_time: float = parameter(
        0.5, "Seconds in which a gain, or holding torque, comes or goes.", 0.01, 60, live=True
    )
    gate_scales_correction: bool = parameter(
        False, "Scale by the distance gate's trust. A silent gate means zero.", live=True
    )
    add_rigid_body: bool = parameter(
        False,
        "Also stream gravity and inertia. Only for a controller and an arm that add neither.",
    )
    learn: bool = parameter(False, "Learn what the fitted model misses, from measured effort.")

    def by_joint(self) -> bool:
        """Whether any list depends on the order of the joints."""
        lists = self.gains, self.max_torque, self.max_rate, self.dead_band, self.ff_velocity_scale
        return max(map(len, lists)) > 1


DEFAULTS = CorrectorSettings()


class Limits(NamedTuple):
    """The settings for one model. Arrays are (J,)."""

    gain: Floats
    assist: Floats
    max_torque: Floats
    max_loaded: Floats  # The most that a payload can raise `max_torque` to.
    max_rate: Floats
    dead_band: Floats
    viscous: Floats  # The controller's own.
    ramp_time: float
    correct_gravity: bool
    holds_without_reference: bool  # Whether that needs no reference.


def limits_for(model: FrictionModel, settings: CorrectorSettings = DEFAULTS) -> Limits:
    """Each joint's limits, with the model's own where the settings give none."""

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
        max_torque=np.minimum(max_torque, model.torque_ceiling),
        max_loaded=np.minimum(max_loaded, model.torque_ceiling),
        max_rate=each("max_rate", "max_rate", model.max_rate),
        dead_band=each("dead_band", "dead_band", model.dead_band),
        viscous=each("ff_velocity_scale", "ff_velocity_scale", np.zeros(len(model.joints))),
        ramp_time=float(settings.ramp_time),
        correct_gravity=_lacks_gravity(model, settings.correct_gravity),
        holds_without_reference=settings.assist > 0 or settings.add_rigid_body,
    )


def _lacks_gravity(model: FrictionModel, setting: Switch) -> bool:
    """Whether the controller is known to lack the model's holding torque.

    Measured effort does not show that, as the arm's firmware may know masses that the URDF does
    not. A model with no URDF was fitted against the controller's own model torque.
    """
    if setting == AUTO:
        return model.source.effort_is_command or model.source.urdf is None
    return bool(setting)
