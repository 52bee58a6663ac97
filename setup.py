"""Builds the CMake project into a wheel, for a machine with no ROS. With ROS, use colcon."""

import os
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from skbuild import setup

ROOT = Path(__file__).resolve().parent


def requirements(*names: str) -> list[str]:
    text = "\n".join((ROOT / "requirements" / f"{name}.txt").read_text() for name in names)
    return [line for line in text.splitlines() if line and not line.startswith("#")]


if distro := os.environ.get("ROS_DISTRO"):
    raise SystemExit(
        f"ROS 2 {distro} is sourced, and pip would install a second ROS beside it. "
        "Build with colcon, or use a shell with no ROS."
    )

# Absent on pip's first call, which only asks for setup_requires.
if ament := find_spec("ament_package"):
    prefix = Path(ament.origin).parents[4]  # <prefix>/lib/pythonX.Y/site-packages/ament_package
    os.environ["AMENT_PREFIX_PATH"] = os.environ["CMAKE_PREFIX_PATH"] = str(prefix)
os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count() or 1))

setup(
    version=ElementTree.parse(ROOT / "package.xml").findtext("version"),
    packages=["localfit_ros"],
    setup_requires=requirements("generators", "ros"),
    cmake_args=[
        "-DBUILD_TESTING=OFF",
        "-DPYTHON_INSTALL_DIR=.",
        "-DINTERPRETER=/usr/bin/env python3",
        f"-DCMAKE_PROJECT_INCLUDE={ROOT / 'cmake' / 'ros_wheels.cmake'}",
    ],
)
