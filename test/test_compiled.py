"""Each test installs a copy of localfit_ros.compiled, with two small modules that use it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from localfit_ros import compiled

LAW = "from localfit_ros.compiled import compiled\n@compiled\ndef law(x): return {}"
SOURCES = {
    "__init__": "",
    "constants": "GAIN = 2\n",
    "inner": "from localfit_ros.constants import GAIN\n" + LAW.format("GAIN * x"),
    "outer": "from localfit_ros import inner\n" + LAW.format("inner.law(x)"),
}
PROGRAM = """
from localfit_ros.outer import law
import numba

@numba.njit(cache=True)
def users_own(): pass

assert "numba-" not in users_own.stats.cache_path + numba.config.CACHE_DIR
print(law(10), sum(law.stats.cache_hits.values()))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """An install that has been run once, and a copy from which to restore it."""
    folder = tmp_path_factory.mktemp("install") / "localfit_ros"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(compiled.__file__).parent, folder / "compiled", ignore=ignored)
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    (folder.parent / "program.py").write_text(PROGRAM)
    # Every run must also survive a coverage that Numba cannot use.
    (folder.parent / "coverage.py").write_text("types = None  # 7.4 has no types.Tracer.")
    assert run(folder) == (20, False)
    return folder, shutil.copytree(folder, folder.with_name("backup"))


@pytest.fixture
def package(built):
    folder, backup = built
    shutil.rmtree(folder)
    return shutil.copytree(backup, folder)


def run(package, home="/dev/null"):
    """Return the program's result, and whether its compiled code was loaded from disk."""
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "program.py"]
    result, hits = subprocess.check_output(command, cwd=package.parent, env=environment).split()
    return int(result), hits == b"1"


def test_new_code_runs_after_a_change_to_a_constant_or_a_callee(package):
    (package / "constants.py").write_text("GAIN = 3\n")
    assert run(package) == (30, False)
    (package / "inner.py").write_text(SOURCES["inner"].replace("*", "+"))
    assert run(package) == (13, False)
    assert len(list(package.glob("__pycache__/numba-*"))) == 1


def test_a_cache_that_a_power_cut_damaged_is_made_again(package):
    for file in package.rglob("inner*.nb[ic]"):
        file.write_bytes(b"")
    for file in package.rglob("outer*.nbc"):
        file.write_bytes(file.read_bytes()[:-99] + bytes(99))
    assert [run(package), run(package)] == [(20, False), (20, True)]


def test_a_read_only_install_compiles_into_the_users_home(package, tmp_path):
    shutil.rmtree(package / "__pycache__")
    (package / "__pycache__").touch()  # Unlike a permission, this stops even root.
    assert [run(package, tmp_path), run(package, tmp_path)] == [(20, False), (20, True)]


def test_a_read_only_install_uses_the_code_from_its_build_even_without_a_home(package):
    (folder,) = package.glob("__pycache__/numba-*/*")
    (folder / "unwritable").touch()  # Every entry here must be a folder that can be written to.
    before = {file: file.stat().st_mtime_ns for file in package.rglob("*.nb[ic]")}
    assert run(package) == (20, True)
    assert {file: file.stat().st_mtime_ns for file in package.rglob("*.nb[ic]")} == before
