"""The control step beside plain LWR, the table beside the exact fit, and the cost of fitting."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from bench.made_up import JOINTS, URDF, joint_log
from bench.measure import megabytes, race, show
from localfit_ros.friction.control.constants import SMOOTHINGS
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.joint_fit import JointData, LocalFitSpec
from localfit_ros.friction.fitting.training_data import collect_training_data
from localfit_ros.friction.model import TorqueSource
from localfit_ros.learn import table
from localfit_ros.logs import write_bag


def plain_lwr(inputs, target, query, bandwidths):
    """One weighted least-squares plane through all samples. `inputs` is (2, n)."""
    offsets = (inputs - query[:, None]) / bandwidths[:, None]
    weights = np.exp(-0.5 * (offsets**2).sum(axis=0))
    design = np.vstack([np.ones_like(target), offsets])
    weighted = design * weights
    ridge = np.diag([1e-12, table.SLOPE_RIDGE, table.SLOPE_RIDGE]) * (weights.sum() + 1e-12)
    return np.linalg.solve(weighted @ design.T + ridge, weighted @ target)[0]


def control_step(seconds):
    log = joint_log(seconds, 1000)
    model = fit_friction([log], TorqueSource(URDF))
    corrector, names = Corrector(model), list(JOINTS)
    states = list(log.rows(slice(20_000, 22_000)).messages())
    inputs = [np.array([log.velocity[:, j], log.effort[:, j]]) for j in range(len(names))]
    widths = np.array([0.1, 3.0])
    rivals = {
        "ours": lambda i: corrector.step(*states[i][:5]),
        "plain LWR": lambda i: [plain_lwr(x, x[1], x[:, 20_000 + i], widths) for x in inputs],
    }
    show(f"Control step, 7 joints, {len(log)} samples", race(rivals, calls=10, rounds=5))
    return log, model


def table_error(log, model):
    """Every local fit of the model again, exactly, at 300 of the rows."""
    samples, worst = collect_training_data([log], model.source, model.rigid_body()), 0.0
    choices = np.array([SMOOTHINGS.index(one) for one in model.smoothing])
    samples = samples.smoothed(model, choices).samples
    for joint, summary in enumerate(model.summaries):
        data = JointData(samples, joint)
        asked = np.linspace(0, len(data.target) - 1, 300).astype(int)
        exact = data.terms @ model.curves.formula[joint]
        left, exact = data.target - exact, exact[asked]
        for place, stage in enumerate(LocalFitSpec(*numbers) for numbers in summary.stages):
            inputs = np.array([data.speed, data.second_input(stage.signal, stage.joint)[0]])
            ways = [(inputs[:, way], left[way]) for way in (~data.forwards, data.forwards)]
            for at, row in enumerate(asked):
                exact[at] += plain_lwr(
                    *ways[int(data.forwards[row])], inputs[:, row], np.array(stage[2:])
                )
            backwards, forwards = (
                table.read_many(one[0], *inputs) for one in model.curves.tables[joint, place]
            )
            left = left - np.where(data.forwards, forwards, backwards)
        tabled = model.curves.predict(data.samples.signals[asked])[0][:, joint]
        worst = max(worst, abs(tabled - exact).max() / np.ptp(exact))
    print(f"Largest difference from the exact fit: {worst:.2%} of its range")


def fit_command(folder, seconds):
    write_bag(folder / f"{seconds}", joint_log(seconds, 1000))
    command = [sys.executable, "-m", "localfit_ros.cli", "fit", "friction", f"{seconds}"]
    began = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([*command, "--urdf", "arm.urdf", "-o", "m.npz"], cwd=folder, **quiet)
    peak = 0.0
    while child.poll() is None:
        with suppress(StopIteration):
            peak = max(peak, megabytes(child.pid, "VmHWM"))
        time.sleep(0.1)
    assert child.returncode == 0
    took = time.monotonic() - began
    print(f"`fit friction` on a {seconds} s bag at 1 kHz: {took:.1f} s, {peak:.0f} MB")


table_error(*control_step(100))
control_step(1000)
with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "arm.urdf").write_text(URDF)
    for length in (60, 600):
        fit_command(Path(scratch), length)
