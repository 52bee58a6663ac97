"""What can be set, its defaults and its limits."""

from numbers import Integral, Real
from typing import Literal, NamedTuple, TypeAlias, get_args

from localfit_ros.errors import InputError

Method: TypeAlias = Literal["ridge", "pls"]

MAX_FIELDS = 500
FORGETTING = 0.9995
WIDTH_RATE = 0.25
WIDTH_PENALTY = 0.05

_RANGES = {
    "width": (1e-30, 1e30),
    "forgetting": (0.5, 1),
    "ridge": (1e-6, 1e6),
    "width_rate": (0, 1),
    "width_penalty": (0, 1),
}


class LwprSettings(NamedTuple):
    """The numbers that steer learning."""

    width: float  # The first field's σ, in the inputs' unit.
    forgetting: float  # The share of its past that a field keeps when a sample lands on its centre.
    # Holds slopes down, as would so many level samples one width away along each input.
    ridge: float
    # The step of the gradient descent on each field's size. At 0 sizes stay as they are.
    width_rate: float
    # How much worse than usual a field must do near its edge before it shrinks.
    width_penalty: float


def check_settings(method: str, settings: LwprSettings, **sizes: int) -> None:
    """Refuse what fields cannot be built from."""
    if method not in get_args(Method):
        raise InputError(f'method must be "ridge" or "pls", not {method!r}.')
    for name, size in sizes.items():
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"{name} must be a positive whole number, not {size!r}.")
    for name, value in settings._asdict().items():
        least, most = _RANGES[name]
        if not isinstance(value, Real) or not least <= float(value) <= most:
            raise InputError(f"{name} must be from {least:g} to {most:g}, not {value!r}.")
