"""An installation that is broken or too old says so."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*words, **paths):
    """Run Python with a folder put in front of each of these search paths."""
    changed = {key: f"{first}{os.pathsep}{os.getenv(key, '')}" for key, first in paths.items()}
    command, environment = [sys.executable, *words], os.environ | changed
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )


def test_the_ros2_control_tests_fail_if_it_is_installed_and_cannot_be_imported(tmp_path):
    index = tmp_path / "share" / "ament_index" / "resource_index" / "packages"
    index.mkdir(parents=True)
    (index / "controller_manager").touch()
    (tmp_path / "controller_manager.py").write_text("import a_missing_dependency")
    words = "-m", "pytest", "test/ros2_control", "--collect-only", "-p", "no:cacheprovider"
    result = run(*words, AMENT_PREFIX_PATH=tmp_path, PYTHONPATH=tmp_path)
    assert result.returncode == pytest.ExitCode.INTERRUPTED
    assert "a_missing_dependency" in result.stdout


def test_a_node_says_that_it_needs_jazzy_if_rclpy_lacks_what_jazzy_added():
    result = run(
        "-c",
        "import rclpy, sys; sys.modules['rclpy.event_handler'] = None;"
        "import localfit_ros.nodes.distance_gate",
    )
    assert (result.returncode, "need ROS 2 Jazzy or later" in result.stderr) == (1, True)
