"""The hyperparameters and the learned arrays of an LWPR model.

Users' checkpoints store the arrays under the names in FieldArrays, and the hyperparameters in the
order of LwprSettings. Neither may change.
"""

from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Ints


class LwprSettings(NamedTuple):
    """The hyperparameters of an LWPR model, as a tuple that Numba-compiled code can read."""

    width: float  # The first field's σ, in the inputs' unit.
    forgetting: float  # The share of its past that a field keeps when a sample lands on its centre.
    ridge: float  # The slope penalty, as a count of zero-slope samples one width from the centre.
    width_rate: float  # The learning rate for each field's size. At 0, sizes never change.
    width_penalty: float  # How much worse than usual a field must do at its edge to shrink.


class FieldArrays(NamedTuple):
    """The learned state of an LWPR model with K receptive fields, d inputs and c outputs.

    A receptive field is a Gaussian region of the input space. It has one local linear model, called
    a line here, for each output.
    """

    centre: Floats  # (K, d)
    precision: Floats  # (K, d): one over the kernel's variance along each input.

    weight: Floats  # (K, c): the summed activation of the samples that a line remembers.
    input_mean: Floats  # (K, c, d)
    output_mean: Floats  # (K, c)
    slope: Floats  # (K, c, d)
    error: Floats  # (K, c): the mean squared error on samples that the line had not yet learned.
    noise: Floats  # (K, c): the same, without the part that comes from having few samples.

    # Only ridge regression uses these.
    inverse: Floats  # (K, c, d, d): the inverse of the inputs' scatter matrix plus the ridge.
    faded: Floats  # (K, c): the share of the ridge that forgetting has removed.

    # Only partial least squares (PLS) uses these.
    projections: Ints  # (K, c): the number of projections in use. The next one is on trial.
    direction: Floats  # (K, c, d, d): Σ w x y, of the x and y that earlier projections left over.
    loading: Floats  # (K, c, d, d): Σ w x z, where z is the component of x along the direction.
    moments: Floats  # (K, c, d, 3): Σ w z², Σ w z y, and the error up to this projection.


def allocate(fields: int, inputs: int, outputs: int, *, pls: bool) -> FieldArrays:
    """Return zero-filled state arrays for an LWPR model with up to `fields` receptive fields.

    `pls` selects partial least squares instead of ridge regression. The arrays that only the other
    method needs are empty, so they take no memory.
    """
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
