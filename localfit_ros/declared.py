"""Declare a node's parameters as dataclass fields.

The range checks, the ROS parameter descriptors and the reference manual all come from these fields.
"""

import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Final, Literal, TypeVar, cast, get_args

from localfit_ros.errors import InputError

AUTO: Final = "auto"
Switch = bool | Literal["auto"]  # A setting that the node decides unless the user does.

_TYPES_IN_WORDS: dict[object, str] = {
    bool: "true or false",
    Switch: "auto, true or false",
    str: "text",
    float: "a number",
    int: "a whole number",
}
_Value = TypeVar("_Value")

ByName = Mapping[str, Mapping[str, float]]
ANY_NAME = "<name>"


def parameter(
    default: _Value,
    meaning: str,
    low: float = -math.inf,
    high: float = math.inf,
    live: bool = False,
) -> _Value:
    """Declare a dataclass field as a node parameter.

    Args:
        default: The default value. A tuple makes the parameter a list.
        meaning: The description that ROS and the reference manual show.
        low: The smallest valid number.
        high: The largest valid number.
        live: Whether the parameter can be changed while the node runs.
    """
    described = {"meaning": meaning, "low": low, "high": high, "live": live}
    return field(default=default, metadata=described)


def by_name_over(**lists: str) -> ByName:
    """Declare a dataclass field whose parameters override list parameters for one named joint.

    The parameters have the form `<field>.<name>.<key>`. For example, the field `joints =
    by_name_over(gain="gains")` declares `joints.elbow.gain`, which overrides the elbow's item in
    the list parameter `gains`.

    Args:
        **lists: Maps each `<key>` to the name of the list parameter that it overrides.
    """
    return field(default_factory=dict, metadata={"over": lists})


@dataclass(frozen=True)
class DeclaredParameter:
    """The declaration of one node parameter: its name, type, default, description and range.

    `live` says whether the parameter can be changed while the node runs.
    """

    name: str
    kind: object  # The Python type of the value or, for a list, of its items.
    is_list: bool
    default: Any
    meaning: str
    low: float
    high: float
    live: bool

    @property
    def constraint(self) -> str:
        """A description of the valid values, such as "a number from 0 to 1"."""
        text = _TYPES_IN_WORDS[self.kind]
        if self.high < math.inf:
            text += f" from {self.low:g} to {self.high:g}"
        elif self.low > -math.inf:
            text += f" of at least {self.low:g}"
        return f"a list, each {text}" if self.is_list else text

    def checked(self, value: Any) -> Any:
        """Return `value` converted to this parameter's type, or raise InputError if it is invalid.

        An integer is accepted for a float, and a single item for a list of one.
        """
        if not self.is_list:
            return self._checked_item(value, list(value) if isinstance(value, array) else value)
        if value is None or value == "":
            return []  # YAML gives an empty list no type, so it arrives as nothing.
        items = [value] if isinstance(value, str | int | float) else list(value)
        return [self._checked_item(item, value) for item in items]

    def _checked_item(self, item: Any, whole: Any) -> Any:
        if self.kind == Switch and (choice := str(item).lower()) in (AUTO, "true", "false"):
            return AUTO if choice == AUTO else choice == "true"
        if self.kind is float and type(item) is int:
            item = float(item)
        in_range = type(item) not in (int, float) or (
            math.isfinite(item) and self.low <= item <= self.high
        )
        if type(item) is not self.kind or not in_range:
            # ROS turns a list that mixes 0.3 with 0 into text.
            mixed = self.kind is float and str(item).startswith("[")
            hint = ", and each with a decimal point" if mixed else ""
            raise InputError(
                f"The parameter {self.name} is {whole!r}; it must be {self.constraint}{hint}."
            )
        return item


def parameters_of(declaration: Any) -> dict[str, DeclaredParameter]:
    """Return the parameters that a dataclass declares, by name."""
    found: dict[str, DeclaredParameter] = {}
    for one in fields(declaration):
        if "over" in one.metadata:
            for key, whole in one.metadata["over"].items():
                name, meaning = (
                    f"{one.name}.{ANY_NAME}.{key}",
                    f"Overrides `{whole}` for one joint.",
                )
                found[name] = replace(
                    found[whole], name=name, is_list=False, default=None, meaning=meaning
                )
            continue
        kind, default = one.type, one.default
        if is_list := isinstance(default, tuple):
            kind, default = get_args(kind)[0], list(cast(tuple[Any], default))
        found[one.name] = DeclaredParameter(one.name, kind, is_list, default, **one.metadata)
    return found


def find_parameter(
    declared: Mapping[str, DeclaredParameter], name: str
) -> DeclaredParameter | None:
    """Return the declaration of the node parameter `name`, or None if `declared` has none.

    A per-joint name such as `joints.elbow.gain` matches the declaration `joints.<name>.gain`.
    """
    group, item, key = split_name(name)
    found = declared.get(f"{group}.{ANY_NAME}.{key}" if item else name)
    return replace(found, name=name) if found else None


def with_values(settings: _Value, values: Mapping[str, Any]) -> _Value:
    """Return a copy of `settings`, a dataclass of node parameters, with some values changed.

    `values` maps parameter names to their new values. A per-joint name such as `joints.elbow.gain`
    sets `joints["elbow"]["gain"]` in the copy.
    """
    changes: dict[str, Any] = {}
    for name, value in values.items():
        group, item, key = split_name(name)
        if item:
            items = changes.setdefault(group, dict(getattr(settings, group)))
            items[item] = {**items.get(item, {}), key: value}
        else:
            changes[name] = value
    return cast(_Value, replace(cast(Any, settings), **changes))


def split_name(name: str) -> tuple[str, str, str]:
    """Split a parameter name such as `joints.elbow.gain` into ("joints", "elbow", "gain").

    The split is at the first dot and the last, so a joint's name may contain dots. The middle part
    is empty if `name` has fewer than two dots.
    """
    group, _, rest = name.partition(".")
    item, _, key = rest.rpartition(".")
    return group, item, key
