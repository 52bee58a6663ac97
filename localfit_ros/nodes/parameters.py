"""Every node parameter, declared once. The reference page is generated from these tables."""

import math
from dataclasses import dataclass
from typing import Any

from localfit_ros.errors import InputError


@dataclass(frozen=True)
class Setting:
    """One parameter. Its type is that of its default, or a list of `item`."""

    name: str
    default: Any
    description: str
    low: float = -math.inf
    high: float = math.inf
    live: bool = False  # Whether it can be set while the node runs.
    item: type | None = None

    @property
    def constraint(self) -> str:
        """The valid values, in words."""
        words = {bool: "true or false", str: "text", float: "a number", int: "a whole number"}
        text = words[self.item or type(self.default)]
        if self.high < math.inf:
            text += f" from {self.low:g} to {self.high:g}"
        elif self.low > -math.inf:
            text += f" of at least {self.low:g}"
        return f"a list, each {text}" if self.item else text

    def checked(self, value: Any) -> Any:
        """`value` in this parameter's type. 1 will do for 1.0, and one item for a list of one."""
        if self.item is None:
            return self._checked_item(value, type(self.default), value)
        if value is None or value == "":
            return []  # YAML gives an empty list no type, so it arrives as nothing.
        items = [value] if isinstance(value, str | int | float) else list(value)
        return [self._checked_item(item, self.item, value) for item in items]

    def _checked_item(self, item: Any, kind: type, whole: Any) -> Any:
        if kind is float and type(item) is int:
            item = float(item)
        in_range = type(item) not in (int, float) or (
            math.isfinite(item) and self.low <= item <= self.high
        )
        if type(item) is not kind or not in_range:
            # ROS turns a list that mixes 0.3 with 0 into text.
            mixed = kind is float and str(item).startswith("[")
            hint = ", and each with a decimal point" if mixed else ""
            raise InputError(
                f"The parameter {self.name} is {whole!r}; it must be {self.constraint}{hint}."
            )
        return item


_TIMEOUT = Setting(
    "timeout",
    0.1,
    "Seconds of silence that make an input stale. A slow input gets two periods, up to 0.25 s.",
    0.005,
    60,
)

GRASP_MEMORY = (
    Setting(
        "store", "", "The SQLite file. Empty means `$ROS_HOME/localfit/<namespace>/grasps.db`."
    ),
    Setting(
        "object_features",
        ["length", "width", "height"],
        "For a new store: the numbers that describe an object.",
        item=str,
    ),
    Setting(
        "grasp_features",
        [],
        "For a new store: numbers that describe a grasp, besides its pose and opening.",
        item=str,
    ),
    Setting("gripper", "", "For a new store: the gripper's name. A merge refuses another's."),
    Setting("link", "", "For a new store: the link that grasp poses place."),
    Setting("approach_axis", "z", "For a new store: the link's axis that points at the object."),
    Setting(
        "half_turn_symmetric",
        False,
        "For a new store: half a turn about the approach axis gives the same grasp.",
    ),
    Setting(
        "object_tolerance",
        0.05,
        "For a new store: objects whose features differ by less than this share are one object.",
        0.0001,
        0.5,
    ),
)

FRICTION_CORRECTION = (
    Setting("model", "", "From `localfit fit friction`. `~/reload` reads it again.", live=True),
    _TIMEOUT,
    Setting("start_enabled", True, "If false, the correction is zero until `~/enable`."),
    Setting(
        "gains",
        [1.0],
        "The share of the correction to apply: one for all, or one a joint in the model's order.",
        0,
        1.5,
        live=True,
        item=float,
    ),
    Setting(
        "assist",
        0.5,
        "With no fresh reference: the share of friction that is cancelled.",
        0,
        0.9,
        live=True,
    ),
    Setting(
        "max_torque",
        [],
        "The clamp, for all joints or each, up to half the URDF's effort limit. Empty means the "
        "model's.",
        0,
        live=True,
        item=float,
    ),
    Setting(
        "max_rate",
        [],
        "The largest change per second, for all joints or each. Empty means the model's.",
        0.001,
        live=True,
        item=float,
    ),
    Setting(
        "dead_band",
        [],
        "The measured speed (rad/s) below which a joint is at rest. Empty means the model's.",
        0.0001,
        live=True,
        item=float,
    ),
    Setting("ramp_time", 0.5, "Seconds to ramp the gain from 0 to 1.", 0.01, 60, live=True),
    Setting(
        "gate_scales_correction",
        False,
        "Scale by the trust on `distance_gate/familiarity`. A silent gate means zero.",
        live=True,
    ),
    Setting("learn", False, "Learn what the fitted model still gets wrong, from measured effort."),
    Setting(
        "learned_folder",
        "",
        "Where what is learned is kept. Empty means `$ROS_HOME/localfit/<namespace>`.",
    ),
    Setting(
        "checkpoint_period",
        60.0,
        "Seconds between saves of what is learned. Zero means only on `~/save`.",
        0,
        86400,
    ),
    Setting(
        "controller_state_topic",
        "",
        "Take the reference from this JointTrajectoryControllerState topic. Needs control_msgs.",
    ),
)

DISTANCE_GATE = (
    Setting("model", "", "From `localfit fit gate`. What `~/teach` learns is added to it."),
    _TIMEOUT,
    Setting(
        "limit",
        0.0,
        "The largest familiar distance, in radians for joints. Zero means the model's.",
        0,
        live=True,
    ),
    Setting("frame", "", "A pose in another frame is unfamiliar. Empty means the first pose's."),
    Setting(
        "hysteresis",
        0.2,
        "Once unfamiliar, the distance must fall this share below the limit to be familiar.",
        0,
        0.9,
        live=True,
    ),
)
