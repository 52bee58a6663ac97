"""A Gazebo world that runs inside this process, and steps only when it is told to."""

import os
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import gz.math7  # noqa: F401  Poses and vectors cannot cross into Python without it.
from gz import sim8
from gz.common5 import set_verbosity
from jinja2 import Environment, PackageLoader, StrictUndefined

from localfit_ros.errors import LocalfitError

STEP = 0.001  # Seconds in one physics step. A longer step changes which grasps hold.

_SCENES = Environment(
    loader=PackageLoader("localfit_ros", "sim"), undefined=StrictUndefined, trim_blocks=True
)


class World(AbstractContextManager[Any]):
    """The base class of a Gazebo simulation that runs in this process and is stepped on demand.

    A subclass implements `before_step` to apply forces. Use an instance in a `with` statement.

    Args:
        scene: The path of the world's Jinja template for SDF, relative to this folder.
        window: Show the world in Gazebo's GUI.
        **fields: The values of the template's other variables.
    """

    def __init__(self, scene: str, *, window: bool, **fields: object) -> None:
        # Stay on this host, and out of sight of any other Gazebo on it.
        os.environ.update(GZ_IP="127.0.0.1", GZ_PARTITION=f"localfit_{os.getpid()}")
        set_verbosity(1)
        self.steps = 0
        self._failure: BaseException | None = None
        self._window = _open_window() if window else None
        with NamedTemporaryFile(suffix=".sdf") as sdf:
            _SCENES.get_template(scene).stream(fields, step=STEP, window=window).dump(sdf.name)
            self._fixture = sim8.TestFixture(sdf.name)
        self._fixture.on_pre_update(self._step)
        self._fixture.finalize()

    def __exit__(self, *_: object) -> None:
        if self._window:
            self._window.terminate()
            self._window.wait()
        del self._fixture  # Its callback refers to this object, so nothing else would free it.

    def before_step(self, entities: Any) -> None:
        """Read the simulation's state and apply forces, before each physics step.

        Subclasses implement this hook. `entities` is Gazebo's EntityComponentManager.
        """
        raise NotImplementedError

    def advance(self, steps: int) -> None:
        """Run exactly `steps` physics steps, and re-raise any exception from `before_step`."""
        goal = self.steps + steps
        self._fixture.server().run(True, steps, False)
        if self._failure:
            raise self._failure
        # Gazebo reports success for a world that did not load, and after Ctrl-C.
        if self.steps != goal:
            raise LocalfitError(f"Gazebo stopped after {self.steps} of {goal} steps.")

    def _step(self, info: Any, entities: Any) -> None:
        """Handle Gazebo's pre-update callback by calling `before_step` and counting the step.

        An exception must not propagate through Gazebo's C++ code, so it is stored for `advance` to
        raise.
        """
        if self._failure is None and not info.paused:
            try:
                self.before_step(entities)
                self.steps += 1
            except BaseException as error:
                self._failure = error


def find_model(entities: Any, name: str) -> Any:
    """Return the Gazebo model that has this name in the world."""
    return sim8.Model(sim8.World(sim8.world_entity(entities)).model_by_name(entities, name))


def find_joint(entities: Any, model: str, name: str) -> Any:
    """Return the joint `name` of a Gazebo model, and turn on its position and velocity readings.

    The readings are available from the next physics step. `entities` is Gazebo's
    EntityComponentManager.
    """
    joint = sim8.Joint(find_model(entities, model).joint_by_name(entities, name))
    joint.enable_position_check(entities, True)
    joint.enable_velocity_check(entities, True)
    return joint


def _open_window() -> "subprocess.Popen[bytes]":
    # A conda environment keeps `gz` and its Ruby beside the Python that the venv was made from.
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.base_prefix) / "bin")])
    command = shutil.which("gz", path=path)
    if command is None or not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        raise LocalfitError("A window needs a display and the `gz` command: leave out --window.")
    return subprocess.Popen([command, "sim", "-g"], env=os.environ | {"PATH": path})
