"""What users install from must agree with itself, and with the ROS that they have."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ElementTree.parse(ROOT / "package.xml").getroot()


def text(name):
    return (ROOT / name).read_text()


def test_the_version_is_the_changelogs_newest_release():
    assert (
        PACKAGE.findtext("version")
        == re.search(r"^## (\d.*)", text("CHANGELOG.md"), re.MULTILINE)[1]
    )


def test_the_workflow_installs_what_the_readme_does():
    readme, workflow = (
        re.search(r"pip install ('numpy.*)", text(name))[1]
        for name in ("README.md", ".github/workflows/test.yml")
    )
    assert readme == workflow


def test_the_manual_gives_the_versions_of_ros2_control_that_the_build_asks_for():
    needed = re.findall(
        r"^find_base\((\w+) ([\d.]+)", text("cmake/controllers.cmake"), re.MULTILINE
    )
    assert len(needed) == 2
    assert all(f"{name} {oldest} or later" in text("docs/controller.md") for name, oldest in needed)
    assert "controller_manager 4.22 or later" in text("docs/controller.md")


@pytest.mark.skipif(not shutil.which("rosdep"), reason="rosdep is not installed")
def test_every_dependency_is_a_rosdep_key():
    keys = sorted({one.text for one in PACKAGE if one.tag.endswith("depend")})
    command = "rosdep", "resolve", "--rosdistro", "jazzy", "--os", "ubuntu:noble", *keys
    resolved = subprocess.run(command, capture_output=True, text=True, check=False)
    assert resolved.returncode == 0, resolved.stderr
    assert resolved.stdout.count("#apt") == len(keys)


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_on_humble_the_build_leaves_the_controllers_out_and_says_why(tmp_path):
    for name, version in (
        ("controller_interface", "2.43.1"),
        ("joint_trajectory_controller", "2.37.2"),
    ):
        (tmp_path / f"{name}Config.cmake").touch()
        (tmp_path / f"{name}ConfigVersion.cmake").write_text(f"set(PACKAGE_VERSION {version})")
    parts = "".join(
        f"include({ROOT}/cmake/{part}.cmake)\n" for part in ("distribution", "controllers")
    )
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(localfit_ros NONE)\n{parts}"
    )
    configured = subprocess.run(
        ["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path}"],
        env=os.environ | {"ROS_DISTRO": "humble"},
        capture_output=True,
        text=True,
        check=True,
    )
    said = " ".join(configured.stderr.split())
    assert "need ROS 2 Jazzy or later, and this is humble" in said
    assert "FrictionAdder is not built" in said
    assert "needs joint_trajectory_controller 4.33 or later" in said
