"""Friction scores with default settings, and the gate, on real arms."""

from pathlib import Path

import numpy as np

from bench.measure import DATA, need_data
from bench.rivals import boosting, joined, least_squares
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.logs import JointLog, read_log
from support.drive import creeping
from support.real_arms import ARMS, BAXTER_RUNS
from support.scoring import Scored, nmse


def published(title, model, log):
    view, late = OfflineRun(model, log), slice(len(log) // 2, None)
    (frozen, fits, mass, _), learned = view.adapt(learn=False), view.adapt(learn=True).correction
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
    if np.isfinite(mass).any():
        first = log.time[np.isfinite(mass).argmax()] - log.time[0]
        print(f"  payload from {first:.1f} s: {np.nanmin(mass):.2f} to {np.nanmax(mass):.2f} kg")


def contest(title, arm, score):
    """Every method on each of an arm's test logs, by the score that its source publishes."""
    model, prepare = arm.fit(), arm.prepare
    body = model.rigid_body()
    rows = joined([prepare(body, log.select(model.joints)) for log in arm.train])
    rivals = {"least squares": least_squares(body, rows), "boosting": boosting(body, rows)}
    for log in arm.test:
        run = OfflineRun(model, log)
        test = prepare(body, run.log)
        corrections = {
            "no correction": 0 * test.velocity,
            "Coulomb + viscous": run.predict(model.coulomb_viscous())[0],
            **{rival: predict(test) for rival, predict in rivals.items()},
            "formula": run.predict(model.formula_alone())[0],
            "model": run.predict()[0],
            "learning": run.adapt(learn=True).correction,
        }
        scores = (f"{method} {score(test, one):.4f}" for method, one in corrections.items())
        print(f"{title}, {Path(log.source).stem}: " + "; ".join(scores))
    print(f"  {len(model.couplings)} shared motors; notices {model.smallest_payload:.2f} kg")
    return model


def spring_steps(model, log, joint):
    """The largest step in a joint's correction: between a log's rows, and on leaving rest."""
    between_rows = abs(np.diff(OfflineRun(model, log).predict()[0][:, joint])).max()
    from_rest = abs(np.diff(creeping(model, log.position)[..., joint], axis=0)).max()
    print(f"  {model.joints[joint]} steps by {between_rows:.2f} N m; from rest {from_rest:.2f}")


def gate_figures(logs):
    new = logs["new"]
    gate = fit_joint_gate([new])
    poses = {name: logs[name].position for name in ("payload", "ptp")}
    poses["random"] = np.random.default_rng(0).uniform(
        new.position.min(0), new.position.max(0), (10_000, 6)
    )
    for name, values in poses.items():
        passed = np.mean([verdict.familiar for verdict in gate.check_rows(values)])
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


need_data()
tests = {name: read_log(DATA / f"ur10e/test_{name}.csv") for name in ("new", "ptp", "payload")}
runs = [read_log(DATA / f"ur10e/train_{run}.csv") for run in "abc"]
from_column = fit_friction(runs, TorqueSource())
for test, recording in tests.items():
    published(f"UR10e, model_effort, test_{test}", from_column, recording)

bags = [read_log(DATA / f"ur10e/train_{run}_bag") for run in "abc"]
ur10e = contest("UR10e, nMSE", ARMS["ur10e"](DATA)._replace(train=bags), Scored.nmse)
for test, recording in (tests | dict(zip("abc", runs, strict=True))).items():
    published(f"UR10e, URDF, {test}", ur10e, recording)

for name in "kinova", "panda", "ar5", "lbr":
    contest(f"{name}, N m", ARMS[name](DATA), Scored.rms)
contest("TIAGo, nMSE", ARMS["tiago"](DATA), Scored.nmse)
for held_out in BAXTER_RUNS:
    baxter = ARMS["baxter"](DATA, held_out)
    spring_steps(contest("Baxter, N m", baxter, Scored.rms), baxter.test[0], joint=1)
gate_figures(tests)
