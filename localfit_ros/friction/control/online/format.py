"""Saves and loads checkpoints of the friction changes that the node has learned online.

A checkpoint holds the state of the LWPR regressor, and the time since its last update.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros import modelfile
from localfit_ros.friction.model import FrictionModel
from localfit_ros.modelfile import Arrays

FORMAT = modelfile.Format("learned", 1)


class Checkpoint(NamedTuple):
    """A snapshot of the online friction learner's state, which later learning does not change."""

    fields: Arrays  # From `ReceptiveFields.state`.
    since_update: float  # Seconds.


def file_name(model: FrictionModel) -> str:
    """Return the name of the file that stores what was learned online for this friction model.

    The name includes a hash of the model, because what is learned corrects one model's errors, and
    would be wrong for any other model.
    """
    fitted = model.curves.formula.tobytes() + model.curves.tables.tobytes()
    return f"learned-{hashlib.sha256(fitted).hexdigest()[:12]}.npz"


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write the online learner's saved state to a file, and create the folder if it is missing."""
    with suppress(OSError):  # If this fails, so does the write, which says why.
        path.parent.mkdir(parents=True, exist_ok=True)
    arrays = checkpoint.fields | {"since_lesson": np.array(checkpoint.since_update)}
    modelfile.save(path, FORMAT, {}, arrays)


def load_checkpoint(path: Path) -> Checkpoint:
    """Read the online learner's state from a file that `save_checkpoint` wrote."""
    with modelfile.opened(path, FORMAT) as (_, arrays):
        since_update = float(arrays.pop("since_lesson"))
        return Checkpoint(arrays, since_update)
