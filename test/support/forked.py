"""Starts the real nodes quickly, by forking each from a process that has already imported them.

A node is still a process of its own, with its own arguments, signals and exit status. It only skips
the seconds that a new interpreter spends on imports. A test that is
about starting or exiting should use the plain `Graph`.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from importlib import import_module
from multiprocessing import forkserver
from pathlib import Path
from threading import Thread
from unittest.mock import patch

from localfit_ros.harness.graph import Graph


class ForkingGraph(Graph):
    def assert_clean_exits(self):
        nodes = [one for one in self._children if isinstance(one, Forked) and one.poll() is None]
        for node in nodes:
            status, output = self.stop(node), self.output(node)
            assert (status, "Traceback" in output) == (0, False), output

    def _spawn(self, command, log, stdin):
        if command[1] == "-m" and command[2].startswith("localfit_ros.nodes."):
            return Forked(command[2:], log)
        return super()._spawn(command, log, stdin)


class Forked:
    """A forked node, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, words, log):
        forkserver.set_forkserver_preload(["pytest", "support.forked", "support.warm_nodes"])
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")])
        # OpenMP's threads would not survive a fork.
        with patch.dict(os.environ, PYTHONPATH=path, OMP_NUM_THREADS="1"):
            forkserver.ensure_running()
        log.touch()
        context = multiprocessing.get_context("forkserver")
        self._process = context.Process(target=_run_node, args=(words, log, dict(os.environ)))
        self._process.start()
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self._process.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("the node", timeout)
        return self.poll()


def _run_node(words, log, environment):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(log.parent)
    for stream in 1, 2:
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    Thread(target=_end_with_the_tests, daemon=True).start()
    sys.argv = words
    import_module(words[0]).main()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os.kill(os.getpid(), signal.SIGKILL)
