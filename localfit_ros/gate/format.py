"""The gate's file. Every name that is stored is spelled here, and nowhere else."""

from pathlib import Path

import numpy as np

from localfit_ros import modelfile
from localfit_ros.gate.model import Gate
from localfit_ros.gate.space import Space
from localfit_ros.learn.neighbours.index import NeighbourIndex

FORMAT = modelfile.Format("gate", 1)


def save_gate(path: Path, gate: Gate) -> None:
    """Write the gate as one file."""
    header = {
        "space": {
            "kind": gate.space.kind,
            "names": gate.space.names,
            "scales": gate.space.scales,
            "continuous": gate.space.continuous,
            "unit": gate.space.unit,
        },
        "limit": gate.limit,
        "logs": gate.logs,
        "notes": gate.notes,
    }
    modelfile.save(path, FORMAT, header, {"known": gate.known.points, "held_out": gate.held_out})


def load_gate(path: Path) -> Gate:
    """Read a gate."""
    with modelfile.opened(path, FORMAT) as (header, arrays):
        stored, known, limit = header["space"], arrays["known"], header["limit"]
        space = Space(
            kind=stored["kind"],
            names=stored["names"],
            scales=stored["scales"],
            continuous=stored["continuous"],
            unit=stored["unit"],
        )
        width = space.points(np.ones((1, len(space.names)))).shape[1]
        if not (len(known) and known.shape[1:] == (width,) and np.isfinite(known).all()):
            raise ValueError("the known points do not match the inputs")
        if not 0 < limit < np.inf:
            raise ValueError("the limit is not a distance")
        return Gate(
            space, NeighbourIndex(known), limit, arrays["held_out"], header["logs"], header["notes"]
        )
