"""Receptive fields as named arrays. Users store these, so every name is spelled here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localfit_ros.learn.lwpr.settings import LwprSettings
from localfit_ros.learn.lwpr.state import FieldArrays
from localfit_ros.named import entries_of, fields_of

_SETTINGS = "width", "forgetting", "ridge", "width_rate", "width_penalty"  # One array, in order.
_KERNELS = "centre", "precision"
_LINES = "weight", "input_mean", "output_mean", "slope", "error", "noise"
_SOLVERS = "inverse", "faded", "projections", "direction", "loading", "moments"
_ARRAYS = *_KERNELS, *_LINES, *_SOLVERS


def pack(settings: LwprSettings, max_fields: int, state: FieldArrays) -> dict[str, NDArray[Any]]:
    """The arrays that `unpack` reads."""
    numbers = np.array([getattr(settings, name) for name in _SETTINGS])
    return {"settings": numbers, "max_fields": np.array(max_fields), **fields_of(state, _ARRAYS)}


def unpack(arrays: Mapping[str, NDArray[Any]]) -> tuple[LwprSettings, int, FieldArrays]:
    """The settings, the cap on the number of fields, and the fields. Nothing is checked."""
    settings = LwprSettings(**dict(zip(_SETTINGS, arrays["settings"], strict=True)))
    return settings, arrays["max_fields"].item(), FieldArrays(**entries_of(arrays, _ARRAYS))
