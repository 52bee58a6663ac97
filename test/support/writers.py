"""Writers that meet trouble, each for a process of its own."""

import os
import resource
import signal
import sys
from itertools import count
from multiprocessing import get_context

import pytest

from localfit_ros.errors import FileError
from localfit_ros.grasp.memory import GraspMemory
from support.commands import attempt
from support.grasps import BOX, BOXES, at

NOBODY = 65534
PROCESSES = get_context("forkserver")  # Its children need not import the package again.
PROCESSES.set_forkserver_preload(
    [__name__, "localfit_ros.grasp.exchange.prune", "localfit_ros.grasp.exchange.transfer"]
)


def run_with_file_limit(size, words, *, killed):
    """Run a command that cannot make a file longer than `size` bytes. Return its status and errors.

    With `killed`, a longer write kills the process. Otherwise it fails as on a full disk.
    """
    receiver, sender = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=_run_limited, args=(size, words, killed, sender))
    process.start()
    process.join()
    return process.exitcode, receiver.recv() if receiver.poll() else ""


def _run_limited(size, words, killed, sender):
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    result = attempt(*words)
    sender.send(result.err)
    sys.exit(result.status)


def record_until_killed(path, sender, at_once):
    """With `at_once` it kills itself on its first acknowledgement, a moment that chance misses."""
    memory = GraspMemory(path, BOXES, claim=True)
    for number in count():
        sender.send(memory.record(at(number % 50 / 1000), number % 3 > 0, BOX)[0])
        if at_once:
            signal.raise_signal(signal.SIGKILL)


def record_until_full(path):
    memory = GraspMemory(path)
    memory.warm_up()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, resource.RLIM_INFINITY))
    acknowledged = 0
    try:
        while memory.record(at(0), True, BOX):
            acknowledged += 1
    except FileError as error:
        return acknowledged, str(error)


def record_without_permission(path):
    with GraspMemory(path) as memory:
        memory.warm_up()  # Nobody may not be able to read what has yet to be imported.
    if os.geteuid() == 0:
        os.seteuid(NOBODY)
    with GraspMemory(path, claim=True) as memory, pytest.raises(FileError) as refusal:
        memory.record(at(0), True, BOX)
    return memory.predict_hold(BOX, [at(0)])[0].holds, str(refusal.value)
