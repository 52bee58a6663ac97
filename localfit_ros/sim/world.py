"""A Gazebo world inside this process, which moves only when it is told to."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import gz.math7  # noqa: F401  Poses and vectors cannot cross into Python without it.
from gz.common5 import set_verbosity
from gz.sim8 import TestFixture

from localfit_ros.errors import LocalfitError

Hook = Callable[[Any, Any], None]  # Takes Gazebo's UpdateInfo and EntityComponentManager.


class World(AbstractContextManager["World"]):
    """Calls `before` ahead of each physics step.

    A window shows the world only if the SDF loads the SceneBroadcaster system.
    """

    def __init__(self, sdf: Path, before: Hook, *, window: bool = False) -> None:
        # This host only, and out of sight of any other Gazebo on it.
        os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"localfit_{os.getpid()}")
        set_verbosity(1)
        self.steps = 0
        self._before = before
        self._failure: BaseException | None = None
        self._window = _open_window() if window else None
        self._fixture = TestFixture(str(sdf))
        self._fixture.on_pre_update(self._step)
        self._fixture.finalize()

    def __exit__(self, *_: object) -> None:
        if self._window:
            self._window.terminate()
            self._window.wait()
        del self._fixture  # The hooks refer back to this object, so nothing else would free it.

    def run(self, steps: int) -> None:
        """Take exactly this many steps, or raise."""
        goal = self.steps + steps
        self._fixture.server().run(True, steps, False)
        if self._failure:
            raise self._failure
        # Gazebo reports success for a world that did not load, and after Ctrl-C.
        if self.steps != goal:
            raise LocalfitError(f"Gazebo stopped after {self.steps} of {goal} steps.")

    def _step(self, info: Any, entities: Any) -> None:
        """An exception must not unwind through Gazebo, so it waits for the end of the run."""
        if self._failure is None and not info.paused:
            try:
                self._before(info, entities)
                self.steps += 1
            except BaseException as error:
                self._failure = error


def _open_window() -> "subprocess.Popen[bytes]":
    # A conda environment keeps `gz` and its Ruby beside the Python that the venv was made from.
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.base_prefix) / "bin")])
    command = shutil.which("gz", path=path)
    if command is None or not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise LocalfitError("A window needs a display and the `gz` command: leave out --window.")
    return subprocess.Popen([command, "sim", "-g"], env=os.environ | {"PATH": path})
