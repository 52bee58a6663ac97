"""Run `localfit` in this process, as a user would from a shell."""

import csv
import io
import resource
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import pytest
import typer.main

from localfit_ros.cli import main

# Typer inspects every command at each call, which takes longer than most of the commands do.
typer.main.get_command = cache(typer.main.get_command)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def column(self, name):
        return [float(row[name] or "nan") for row in csv.DictReader(io.StringIO(self.out))]


def attempt(*words):
    out, err = io.StringIO(), io.StringIO()
    arguments = patch.object(sys, "argv", ["localfit", *map(str, words)])
    with arguments, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as end:
        main()
    return Result(end.value.code or 0, out.getvalue(), err.getvalue())


def localfit(*words):
    result = attempt(*words)
    assert result.status == 0, result.err
    return result


def refusal(*words):
    """The one line with which a command fails."""
    result = attempt(*words)
    assert result.status == 1, result
    assert result.err.splitlines()[-1].startswith("Error: ")
    return result.err.splitlines()[-1]


# Python ignores SIGXFSZ. With the default action, a write beyond the limit kills the process.
_COMMAND = """import signal, sys
from localfit_ros.cli import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv.pop(1)))
main()"""


def with_room_for(size, words, *, killed, stdout=None):
    """Run a command that cannot make any file longer than `size` bytes."""
    return subprocess.run(
        [sys.executable, "-B", "-c", _COMMAND, "SIG_DFL" if killed else "SIG_IGN", *words],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
