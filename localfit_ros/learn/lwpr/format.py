"""Receptive fields as named arrays. Users store these, so every name is spelled here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localfit_ros.learn.lwpr.memory import Memory
from localfit_ros.learn.lwpr.settings import Settings


def pack(settings: Settings, max_fields: int, memory: Memory) -> dict[str, NDArray[Any]]:
    """The arrays that `unpack` reads."""
    numbers = (
        settings.width,
        settings.forgetting,
        settings.ridge,
        settings.width_rate,
        settings.width_penalty,
    )
    return {
        "settings": np.array(numbers),
        "max_fields": np.array(max_fields),
        "centre": memory.centre,
        "precision": memory.precision,
        "weight": memory.weight,
        "input_mean": memory.input_mean,
        "output_mean": memory.output_mean,
        "slope": memory.slope,
        "error": memory.error,
        "noise": memory.noise,
        "inverse": memory.inverse,
        "faded": memory.faded,
        "projections": memory.projections,
        "direction": memory.direction,
        "loading": memory.loading,
        "moments": memory.moments,
    }


def unpack(arrays: Mapping[str, NDArray[Any]]) -> tuple[Settings, int, Memory]:
    """The settings, the cap on the number of fields, and the fields. Nothing is checked."""
    width, forgetting, ridge, width_rate, width_penalty = arrays["settings"]
    settings = Settings(
        width=width,
        forgetting=forgetting,
        ridge=ridge,
        width_rate=width_rate,
        width_penalty=width_penalty,
    )
    memory = Memory(
        centre=arrays["centre"],
        precision=arrays["precision"],
        weight=arrays["weight"],
        input_mean=arrays["input_mean"],
        output_mean=arrays["output_mean"],
        slope=arrays["slope"],
        error=arrays["error"],
        noise=arrays["noise"],
        inverse=arrays["inverse"],
        faded=arrays["faded"],
        projections=arrays["projections"],
        direction=arrays["direction"],
        loading=arrays["loading"],
        moments=arrays["moments"],
    )
    return settings, arrays["max_fields"].item(), memory
