"""Friction scores with default settings, and the gate, on real arms and a coupled wrist."""

from dataclasses import replace

import numpy as np

from bench.made_up import joint_log
from bench.measure import DATA, need_data
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.logs import JointLog, read_log
from localfit_ros.urdf import read_urdf
from support.scoring import nmse


def compare(title, model, log):
    scores = OfflineRun(model, log).compare()
    print(f"{title}: " + "; ".join(f"{name} {one.mean_nmse:.4f}" for name, one in scores.items()))


def published(title, model, log):
    view, late = OfflineRun(model, log), slice(len(log) // 2, None)
    (frozen, fits), (learned, _) = view.adapt(learn=False), view.adapt(learn=True)
    rivals = {
        "Coulomb + viscous": view.predict(model.coulomb_viscous())[0],
        "formula": view.predict(model.formula_alone())[0],
        "model": frozen,
        "learning": learned,
    }
    print(
        f"{title}: " + "; ".join(f"{name} {nmse(model, log, c):.4f}" for name, c in rivals.items())
    )
    quiet = (abs(log.velocity) > 0.02).any(axis=1) & np.minimum.accumulate(fits)
    alarm = "no alarm" if fits.all() else f"alarm after {np.diff(log.time) @ quiet[1:]:.1f} s"
    halves = [nmse(model, log, correction, late) for correction in (frozen, learned)]
    print(f"  second half {halves[0]:.4f}, learning {halves[1]:.4f}; {alarm}")


def differential_wrist(seed):
    """Two motors each turn with the sum or the difference of two joints, and each has friction."""
    log = joint_log(120, 100, seed).select(["pitch", "yaw"])
    gears = np.array([[1, 1], [1, -1]])
    motors = np.gradient(log.position, log.time, axis=0) @ gears
    torque = (np.tanh(motors / 0.02) + 0.5 * motors) @ gears
    return replace(log, effort=torque + np.random.default_rng(seed).normal(0, 0.05, torque.shape))


def gate_figures(logs):
    new = logs["new"]
    gate = fit_joint_gate([new])
    poses = {name: logs[name].position for name in ("payload", "ptp")}
    poses["random"] = np.random.default_rng(0).uniform(
        new.position.min(0), new.position.max(0), (10_000, 6)
    )
    for name, values in poses.items():
        passed = np.mean([verdict.familiar for verdict in gate.check(values)])
        print(f"Gate on test_new passes {passed:.2%} of {name}")
    changes = {
        "25 Hz": (0.04, 0, 1),
        "1 kHz": (0.001, 0, 1),
        "rest": (0.01, 600, 1),
        "half speed": (0.005, 0, 2),
    }
    for name, (step, rest, slower) in changes.items():
        time = np.arange(new.time[0], new.time[-1] + rest, step)
        position = np.column_stack([np.interp(time, new.time, joint) for joint in new.position.T])
        limit = fit_joint_gate([JointLog.of(name, new.joints, time * slower, position)]).limit
        print(f"Limit {gate.limit:.3f} rad; {name}: {limit / gate.limit - 1:+.1%}")


wrist = fit_friction(
    [differential_wrist(seed) for seed in range(3)], TorqueSource(effort_is_residual=True)
)
compare("Coupled wrist", wrist, differential_wrist(9))

need_data()
tests = {name: read_log(DATA / f"ur10e/test_{name}.csv") for name in ("new", "ptp", "payload")}
sources = {".csv": TorqueSource(), "_bag": TorqueSource(read_urdf(DATA / "ur10e/ur10e.urdf"))}
for suffix, source in sources.items():
    ur10e = fit_friction([read_log(DATA / f"ur10e/train_{run}{suffix}") for run in "abc"], source)
    for test, recording in tests.items():
        title = f"UR10e, {'URDF' if source.urdf else 'model_effort'}, test_{test}"
        published(title, ur10e, recording)

whole = read_log(DATA / "tiago/tiago.csv")
early, late = map(whole.rows, np.split(np.arange(len(whole)), [round(0.7 * len(whole))]))
compare(
    "TIAGo, last 30%",
    fit_friction([early], TorqueSource(read_urdf(DATA / "tiago/tiago.urdf"))),
    late,
)
gate_figures(tests)
