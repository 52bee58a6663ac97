"""Save and load a distance gate as an .npz file. Only this module defines that file's keys."""

from pathlib import Path

import numpy as np

from localfit_ros import modelfile
from localfit_ros.gate.model import Gate
from localfit_ros.gate.space import GateSpace
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.named import entries_of, fields_of

FORMAT = modelfile.Format("gate", 1)

_SPACE = "kind", "names", "scales", "continuous", "unit"
_HEADER = "limit", "logs", "notes"


def save_gate(path: Path, gate: Gate) -> None:
    """Write a gate to one .npz file. An existing file is overwritten only if it is also a gate."""
    header = {"space": fields_of(gate.space, _SPACE), **fields_of(gate, (*_HEADER, "layout"))}
    modelfile.save(path, FORMAT, header, {"known": gate.known.points, "held_out": gate.held_out})


def load_gate(path: Path) -> Gate:
    """Read a gate from its file, or raise FileError if that is damaged or is not a gate."""
    with modelfile.opened(path, FORMAT) as (header, arrays):
        space, known = GateSpace(**entries_of(header["space"], _SPACE)), arrays["known"]
        width = space.points(np.ones((1, len(space.names)))).shape[1]
        if not (len(known) and known.shape[1:] == (width,) and np.isfinite(known).all()):
            raise ValueError("the training points do not match the inputs")
        if not 0 < header["limit"] < np.inf:
            raise ValueError("the limit is not a distance")
        described = entries_of(header, _HEADER) | {"layout": header.get("layout", {})}
        return Gate(space, NeighbourIndex(known), held_out=arrays["held_out"], **described)
