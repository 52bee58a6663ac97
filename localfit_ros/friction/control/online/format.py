"""The file of what was learned online: the LWPR state, and the time since its last update."""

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
    """A copy of all that was learned. It shares nothing with a learner."""

    fields: Arrays  # From `ReceptiveFields.state`.
    since_update: float  # Seconds.


def file_name(model: FrictionModel) -> str:
    """Return a model's own checkpoint name, because what corrects it is wrong for any other."""
    fitted = model.curves.formula.tobytes() + model.curves.tables.tobytes()
    return f"learned-{hashlib.sha256(fitted).hexdigest()[:12]}.npz"


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write a checkpoint, and its folder if need be."""
    with suppress(OSError):  # If this fails, so does the write, which says why.
        path.parent.mkdir(parents=True, exist_ok=True)
    arrays = checkpoint.fields | {"since_lesson": np.array(checkpoint.since_update)}
    modelfile.save(path, FORMAT, {}, arrays)


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint."""
    with modelfile.opened(path, FORMAT) as (_, arrays):
        since_update = float(arrays.pop("since_lesson"))
        return Checkpoint(arrays, since_update)
