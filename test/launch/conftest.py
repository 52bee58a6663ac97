"""Runs each file that defines `generate_test_description` through `launch_test`, as one test.

Jazzy's own plugin for this does not load under pytest 9.
"""

import signal
import subprocess
import sys

import pytest

TIMEOUT = 600  # s


class LaunchModule(pytest.Module):
    def collect(self):
        if hasattr(self.obj, "generate_test_description"):
            return [LaunchTest.from_parent(self, name="launch_test")]
        return super().collect()


class LaunchTest(pytest.Item):
    def runtest(self):
        # From test/, so that the file finds `support` as it does under pytest.
        command = [sys.executable, "-m", "launch_testing.launch_test", str(self.path)]
        with subprocess.Popen(command, cwd=self.path.parents[1]) as process:
            try:
                status = process.wait(TIMEOUT)
            finally:
                process.send_signal(signal.SIGINT)  # Unlike a kill, this stops the nodes too.
        if status:
            pytest.fail(f"launch_test exited with status {status}.", pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_pycollect_makemodule(module_path, parent):
    return LaunchModule.from_parent(parent, path=module_path)
