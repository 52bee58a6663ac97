"""The adder's header, built with g++ under the sanitizers. The cases are in adder_test.cpp."""

import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("adder_test.cpp")
HEADERS = Path(__file__).parents[2] / "controller" / "include"
CASES = re.findall(r"^void (\w+)\(\)", SOURCE.read_text(), re.MULTILINE)
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-D_GLIBCXX_ASSERTIONS"]


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def program(request, tmp_path_factory):
    built = tmp_path_factory.mktemp("adder") / "adder_test"
    sanitizers = [f"-fsanitize={request.param}", "-fno-sanitize-recover=all", "-no-pie"]
    subprocess.run(["g++", *STRICT, *sanitizers, f"-I{HEADERS}", SOURCE, "-o", built], check=True)
    return built


@pytest.mark.parametrize("case", CASES)
def test_it(program, case):
    ran = subprocess.run([program, case], capture_output=True, text=True, timeout=60, check=False)
    if "ThreadSanitizer: unexpected memory mapping" in ran.stderr:
        pytest.skip("this g++'s ThreadSanitizer cannot start under this kernel's address layout")
    assert (ran.returncode, ran.stderr) == (0, "")
