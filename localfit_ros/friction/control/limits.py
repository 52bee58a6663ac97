"""The settings that bound a correction, and the states in which they can leave a joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.control.assist import coupled_joints
from localfit_ros.friction.model import FrictionModel
from localfit_ros.named import listed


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


@dataclass(frozen=True)
class Settings:
    """A list is one number for all joints or one for each. An empty one means the model's own."""

    timeout: float = 0.1
    ramp_time: float = 0.5
    gains: Sequence[float] = (1.0,)
    assist: float = 0.5
    max_torque: Sequence[float] = ()
    max_rate: Sequence[float] = ()
    dead_band: Sequence[float] = ()
    gate_scales_correction: bool = False
    learn: bool = False

    def by_joint(self) -> bool:
        """Whether any list depends on the order of the joints."""
        return max(map(len, (self.gains, self.max_torque, self.max_rate, self.dead_band))) > 1


DEFAULTS = Settings()


class Limits(NamedTuple):
    """The settings for one model. Arrays are (J,)."""

    gain: Floats
    assist: Floats
    max_torque: Floats
    max_rate: Floats
    dead_band: Floats
    ramp_time: float


def limits_for(model: FrictionModel, settings: Settings = DEFAULTS) -> Limits:
    """Each joint's limits, with the model's own where the settings give none."""

    def each(name: str, given: Sequence[float], default: Floats) -> Floats:
        if len(given) not in (0, 1, len(default)):
            raise InputError(
                f"{name} has {len(given)} numbers: give one, or one for each of "
                f"{listed(model.joints)}."
            )
        return np.array(np.broadcast_to(given, default.shape) if len(given) else default, float)

    max_torque = each("max_torque", settings.max_torque, model.max_torque)
    return Limits(
        gain=each("gains", settings.gains, np.ones(len(model.joints))),
        assist=np.where(coupled_joints(model.curves_without_load), 0.0, settings.assist),
        max_torque=np.minimum(max_torque, model.torque_ceiling),
        max_rate=each("max_rate", settings.max_rate, model.max_rate),
        dead_band=each("dead_band", settings.dead_band, model.dead_band),
        ramp_time=float(settings.ramp_time),
    )
