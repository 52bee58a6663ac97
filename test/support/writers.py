"""Writers that meet trouble, each for a process of its own."""

import os
import resource
import signal
from itertools import count

import pytest

from localfit_ros.errors import FileError
from localfit_ros.grasp.memory import GraspMemory
from support.grasps import BOX, BOXES, at

NOBODY = 65534


def record_until_killed(path, sender, at_once):
    """With `at_once` it kills itself on its first acknowledgement, a moment that chance misses."""
    memory = GraspMemory(path, BOXES, claim=True)
    for attempt in count():
        sender.send(memory.record(BOX, at(attempt % 50 / 1000), attempt % 3 > 0)[0])
        if at_once:
            signal.raise_signal(signal.SIGKILL)


def record_until_full(path):
    memory = GraspMemory(path)
    memory.warm_up()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, resource.RLIM_INFINITY))
    acknowledged = 0
    try:
        while memory.record(BOX, at(0), True):
            acknowledged += 1
    except FileError as error:
        return acknowledged, str(error)


def record_without_permission(path):
    with GraspMemory(path) as memory:
        memory.warm_up()  # Nobody may not be able to read what has yet to be imported.
    if os.geteuid() == 0:
        os.seteuid(NOBODY)
    with GraspMemory(path, claim=True) as memory, pytest.raises(FileError) as refusal:
        memory.record(BOX, at(0), True)
    return memory.predict_hold(BOX, [at(0)])[0].holds, str(refusal.value)
