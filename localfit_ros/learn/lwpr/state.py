"""All that the fields know, in arrays that are allocated once."""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints


class FieldArrays(NamedTuple):
    """K fields over d inputs. Each has one kernel, and one line for each of c outputs."""

    centre: Floats  # (K, d)
    precision: Floats  # (K, d): one over the kernel's variance along each input.

    weight: Floats  # (K, c): the summed activation of the samples that a line remembers.
    input_mean: Floats  # (K, c, d)
    output_mean: Floats  # (K, c)
    slope: Floats  # (K, c, d)
    error: Floats  # (K, c): the mean squared error on samples that the line had not yet learned.
    noise: Floats  # (K, c): the same, less the share that comes from having few samples.

    inverse: Floats  # (K, c, d, d), ridge only: the inverse of the inputs' scatter plus the ridge.
    faded: Floats  # (K, c), ridge only: the share of the ridge that forgetting has taken.

    projections: Ints  # (K, c), PLS only: how many are in use. The next one is on trial.
    # (K, c, d, d), PLS only: Σ w x y for what each projection is left of x and y.
    direction: Floats
    loading: Floats  # (K, c, d, d), PLS only: Σ w x z, where z is x along the direction.
    # (K, c, d, 3), PLS only: Σ w z², Σ w z y, and the error with projections up to this one.
    moments: Floats


def allocate(fields: int, inputs: int, outputs: int, *, pls: bool) -> FieldArrays:
    """Zeroed memory. The arrays of the method not in use have no outputs, and take no room."""
    line = (fields, outputs)
    ridge_line, pls_line = ((fields, 0), line) if pls else (line, (fields, 0))
    return FieldArrays(
        centre=np.zeros((fields, inputs)),
        precision=np.zeros((fields, inputs)),
        weight=np.zeros(line),
        input_mean=np.zeros((*line, inputs)),
        output_mean=np.zeros(line),
        slope=np.zeros((*line, inputs)),
        error=np.zeros(line),
        noise=np.zeros(line),
        inverse=np.zeros((*ridge_line, inputs, inputs)),
        faded=np.zeros(ridge_line),
        projections=np.zeros(pls_line, np.int64),
        direction=np.zeros((*pls_line, inputs, inputs)),
        loading=np.zeros((*pls_line, inputs, inputs)),
        moments=np.zeros((*pls_line, inputs, 3)),
    )


def refill(state: FieldArrays, fields: FieldArrays) -> int:
    """Copy saved fields into `state`, and return how many there are.

    Compiled loops check no bounds, so anything that does not fit raises ValueError here.
    """
    count, inputs = len(fields.centre), state.centre.shape[1]
    for name, part, saved in zip(FieldArrays._fields, state, fields, strict=True):
        target = part[:count]
        if len(target) < count or saved.shape != target.shape or saved.dtype != target.dtype:
            raise ValueError(
                f"{name} is {saved.dtype} {saved.shape}, not {target.dtype} {target.shape}."
            )
        if not np.isfinite(saved).all():
            raise ValueError(f"{name} is not finite.")
        target[:] = saved
    if not np.isin(state.projections[:count], range(1, inputs + 1)).all():
        raise ValueError(f"projections must be from 1 to {inputs}.")
    if np.any(state.precision[:count] <= 0) or np.any(state.weight[:count] < 0):
        raise ValueError("precision and weight cannot be negative.")
    return count
