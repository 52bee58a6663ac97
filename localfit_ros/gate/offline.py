"""Run a gate over a recorded log or table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.gate.fit import joint_values
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.gate.space import JOINTS
from localfit_ros.logs import LogReader, read_table


def check_file(
    gate: Gate, path: Path, reader: LogReader
) -> tuple[Floats, list[Familiarity], Sequence[str]]:
    """Check how far each row of a recorded log or CSV table is from a gate's training data.

    Rows are checked independently, without the hysteresis that the gate node applies.

    Returns:
        Each row's time in seconds (or its row number, for a table), each row's result, and any
        messages for the user from reading the file.
    """
    if gate.space.kind != JOINTS:
        if reader.layout.options():
            raise InputError("This gate is on a table's columns, so it takes no layout or units.")
        values = read_table(path).numbers(gate.space.names)
        return np.arange(float(len(values))), gate.check_rows(values), ()
    log = replace(reader, remembered=gate.layout).read(path, gate.space.joints)
    verdicts = gate.check_rows(joint_values(gate.space, log))
    return np.where(log.valid, log.time, np.nan), verdicts, log.notes
