"""A gate's verdicts on a file."""

from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.gate.fit import joint_values
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.gate.space import JOINTS
from localfit_ros.logs import read_log, read_table


def check_file(
    gate: Gate, path: Path, topic: str | None = None
) -> tuple[Floats, list[Familiarity]]:
    """Each row's time (its number, in a table) and its verdict, with no hysteresis."""
    if gate.space.kind != JOINTS:
        values = read_table(path).numbers(gate.space.names)
        return np.arange(float(len(values))), gate.check(values)
    log = read_log(path, joints=gate.space.joints, topic=topic)
    return np.where(log.valid, log.time, np.nan), gate.check(joint_values(gate.space, log))
