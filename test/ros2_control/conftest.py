import os
import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from localfit_ros.harness.graph import Graph


@pytest.fixture(scope="session")
def support(tmp_path_factory):
    """The module of helpers, once the test arm's hardware plugin is built and can be found."""
    folder = tmp_path_factory.mktemp("hardware")
    source, build, prefix = (
        Path(__file__).with_name("hardware"),
        folder / "build",
        folder / "install",
    )
    configure = "-S", source, "-B", build, f"-DCMAKE_INSTALL_PREFIX={prefix}", "-DBUILD_TESTING=OFF"
    for words in configure, ("--build", build), ("--install", build):
        subprocess.run(["cmake", *words], check=True, stdout=subprocess.DEVNULL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)
        patch.setenv("ROS_HOME", str(folder / "ros"))
        yield import_module("support.ros2_control")


@pytest.fixture(scope="session", params=["two joints", "six joints"])
def arm(request, support):
    return support.ARMS[request.param]


@pytest.fixture
def graph(support):
    with Graph() as private:
        yield private


@pytest.fixture
def new_cell(support, graph, arm):
    return partial(support.Cell, graph, arm)


@pytest.fixture
def cell(new_cell):
    return new_cell()


@pytest.fixture(scope="session")
def chain(support, arm, tmp_path_factory):
    """The file that `localfit calibrate` writes for the test arm."""
    folder = tmp_path_factory.mktemp("calibration")
    with Graph() as private:
        cell = support.Cell(private, arm)
        print(cell.finish(cell.calibrate(folder)))
    return folder / "chain.yaml"
