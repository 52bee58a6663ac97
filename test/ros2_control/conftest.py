import os
import subprocess
from pathlib import Path

import pytest

from localfit_ros.harness.graph import Graph


@pytest.fixture(scope="session")
def new_cell(tmp_path_factory):
    """`Cell`, once the test arm's hardware plugin is built and can be found."""
    pytest.importorskip("controller_manager", reason="ros2_control is not installed")
    from support.ros2_control import Cell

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
        yield Cell


@pytest.fixture
def graph(new_cell):
    with Graph() as private:
        yield private


@pytest.fixture
def cell(new_cell, graph):
    return new_cell(graph)


@pytest.fixture(scope="session")
def chain(new_cell, tmp_path_factory):
    """The file that `localfit calibrate` writes for the test arm."""
    folder = tmp_path_factory.mktemp("calibration")
    with Graph() as private:
        cell = new_cell(private)
        print(cell.finish(cell.calibrate(folder)))
    return folder / "chain.yaml"
