"""Timing, memory, and the recordings."""

import os
import sys
import time
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("LOCALFIT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def need_data():
    if not DATA.is_dir():
        print("Skipped: set LOCALFIT_TEST_DATA to the folder of recordings.")
        sys.exit()


def race(rivals, calls=100, rounds=7):
    """Each rival's median microseconds a call. Blocks alternate, so that load hits all alike."""
    blocks = {name: [] for name in rivals}
    for number in range(rounds + 1):
        for name, call in rivals.items():
            times = []
            for index in range(calls):
                start = time.perf_counter()
                call(number * calls + index)
                times.append(time.perf_counter() - start)
            blocks[name].append(np.median(times))
    return {name: 1e6 * np.median(medians[1:]) for name, medians in blocks.items()}


def show(title, times):
    """The first entry is ours. The others say how many times as long they take."""
    (name, ours), *peers = times.items()
    others = "; ".join(f"{peer} {took:.0f} us ({took / ours:.2f}x)" for peer, took in peers)
    print(f"{title}: {name} {ours:.0f} us; {others}")


def megabytes(pid, field="VmRSS"):
    """A process's resident memory now, or at its peak with VmHWM."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1000 for line in lines if line.startswith(field))
