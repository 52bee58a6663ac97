"""Each test installs a copy of the package's compiler, with two small modules that use it."""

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
    "outer": "from localfit_ros import (\n inner,\n)\n" + LAW.format("inner.law(x)"),
}
PROGRAM = "from localfit_ros.outer import law; print(law(10), sum(law._cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "localfit_ros"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(compiled.__file__).parent, folder / "compiled", ignore=ignored)
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(package, home="/dev/null"):
    """The result, and whether its code came from disk."""
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", PROGRAM]
    result, hits = subprocess.check_output(command, cwd=package.parent, env=environment).split()
    return int(result), hits == b"1"


def test_new_code_runs_after_a_change_to_a_constant_or_a_callee(package):
    assert [run(package), run(package)] == [(20, False), (20, True)]
    (package / "constants.py").write_text("GAIN = 3\n")
    assert run(package) == (30, False)
    (package / "inner.py").write_text(SOURCES["inner"].replace("*", "+"))
    assert run(package) == (13, False)


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda code: code[:-99] + bytes(99)])
def test_a_damaged_cache_is_made_again(package, spoil):
    run(package)
    for file in package.rglob("*.nbc"):
        file.write_bytes(spoil(file.read_bytes()))
    assert [run(package), run(package)] == [(20, False), (20, True)]


def test_a_read_only_install_runs_with_or_without_a_home(package, tmp_path):
    (package / "__pycache__").touch()  # Which stops even root.
    assert run(package) == (20, False)
    assert [run(package, tmp_path), run(package, tmp_path)] == [(20, False), (20, True)]


def test_it_runs_beside_a_coverage_that_numba_cannot_use(package):
    (package.parent / "coverage.py").write_text("types = None  # 7.4 has no types.Tracer.")
    assert run(package) == (20, False)
