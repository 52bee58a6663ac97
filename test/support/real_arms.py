"""Each real arm's training logs and test logs, converted where they lack a time or names."""

import re
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.fit import fit_friction, joints_to_fit
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog, read_log
from localfit_ros.urdf import moving_joints, read_urdf
from support.scoring import from_position, from_velocity

HARM = 1.1  # A joint with this many times the error of no correction is worse off.
BAXTER_RUNS = (
    "sin_XYZ_8s_T2_Tz_4T_r10",
    "sin_XYZ_10s_T2_5_Tz_4T_r18",
    "sin_XYZ_12s_T2_Tz_6T_r5",
    "Random",
)


class RealArm(NamedTuple):
    urdf: str
    train: list
    test: list
    prepare: object  # From `support.scoring`: how its published score recovers the motion.

    def fit(self, logs=None):
        return fit_friction(logs or self.train, TorqueSource(self.urdf))

    def body(self):
        joints, _ = joints_to_fit(self.train[0].joints, TorqueSource(self.urdf), ())
        return self.urdf and RigidBody(self.urdf, joints), joints

    def without_urdf(self):
        """The arm as if its controller logged the URDF's torque, unless it logs its own."""
        body, joints = self.body()

        def with_model_effort(log):
            if np.isfinite(log.model_effort).any():
                return log
            motion = self.prepare(body, log)[:3]
            return replace(log, model_effort=body.torques(*motion))

        train, test = (
            [with_model_effort(log.select(joints)) for log in logs]
            for logs in (self.train, self.test)
        )
        return RealArm(None, train, test, self.prepare)


def ur10e(data):
    train = [read_log(data / f"ur10e/train_{run}.csv") for run in "abc"]
    test = [read_log(data / f"ur10e/test_{run}.csv") for run in ("new", "ptp")]
    return RealArm(read_urdf(data / "ur10e/ur10e.urdf"), train, test, from_velocity)


def kinova(data):
    return _from_folder(data / "kinova/gen3.urdf")


def panda(data):
    return _from_folder(data / "panda/panda.urdf")


def tiago(data):
    train, test = _split(read_log(data / "tiago/tiago.csv"))
    return RealArm(read_urdf(data / "tiago/tiago.urdf"), train, test, from_velocity)


def baxter(data, held_out="Random"):
    """Its files are at 100 Hz, with no time column."""
    joints, logs = [f"left_{name}" for name in ("s0", "s1", "e0", "e1", "w0", "w1", "w2")], {}
    for run in BAXTER_RUNS:
        rows = pd.read_csv(data / f"baxter/{run}.csv", sep=" ").to_numpy()
        position, velocity, effort = np.split(rows, 3, axis=1)
        time = np.arange(len(rows)) / 100
        logs[run] = JointLog.of(run, joints, time, position, velocity=velocity, effort=effort)
    test = [logs.pop(held_out)]
    return RealArm(read_urdf(data / "baxter/baxter.urdf"), list(logs.values()), test, _AT_5_HZ)


def ar5(data):
    """It is mounted sideways, which its URDF omits."""
    mount = r'\1<origin rpy="0 1.5708 -1.5708"/>'
    urdf = re.sub(r'(<child link="[^"]*_base" ?/>)', mount, read_urdf(data / "ar5/ar5.urdf"))
    rows = pd.read_csv(data / "ar5/real.csv").to_numpy()
    position, velocity, _, effort = np.split(rows[:, 1:], 4, axis=1)
    joints = list(moving_joints(urdf))
    log = JointLog.of("real", joints, rows[:, 0], position, velocity=velocity, effort=effort)
    return RealArm(urdf, *_split(log), _AT_5_HZ)


def lbr(data):
    """Its file is at 100 Hz, with no time or velocity, and with torque of the opposite sign."""
    urdf, rows = read_urdf(data / "lbr/med7.urdf"), pd.read_csv(data / "lbr/measurements.csv")
    position, effort, _ = np.split(rows.to_numpy(), 3, axis=1)
    time = np.arange(len(rows)) / 100
    log = JointLog.of("measurements", list(moving_joints(urdf)), time, position, effort=-effort)
    return RealArm(urdf, *_split(log), _AT_5_HZ)


ARMS = {load.__name__: load for load in (ur10e, kinova, panda, tiago, baxter, ar5, lbr)}

_AT_5_HZ = partial(from_position, cutoff=5)


def pieces(arm, seconds, count, seed=0):
    """Random pieces of this length, from each of the training logs in turn."""
    random, logs = np.random.default_rng(seed), [log.rows(log.valid) for log in arm.train]
    logs = [log for log in logs if np.ptp(log.time) >= seconds]
    for log in islice(cycle(logs), count):
        start = random.uniform(log.time[0], log.time[-1] - seconds)
        yield log.rows((log.time >= start) & (log.time < start + seconds))


class Judge:
    """Scores what is fitted on a piece of an arm's logs, on all of its test logs."""

    def __init__(self, arm):
        self._arm, (body, joints) = arm, arm.body()
        self._targets = [arm.prepare(body, log.select(joints)).target for log in arm.test]

    def worst_joint(self, piece):
        """The largest ratio of a joint's RMS error to that of no correction, or None if refused."""
        try:
            model = self._arm.fit([piece])
        except InputError:
            return None
        return max(
            np.sqrt(
                ((target - OfflineRun(model, log).predict()[0]) ** 2).sum(0) / (target**2).sum(0)
            ).max()
            for log, target in zip(self._arm.test, self._targets, strict=True)
        )


def _from_folder(urdf):
    train = [read_log(path) for path in sorted(urdf.parent.glob("train*"))]
    return RealArm(read_urdf(urdf), train, [read_log(urdf.with_name("test.csv"))], from_position)


def _split(log):
    """The first 70% of a log, and the last 30%."""
    cut = round(0.7 * len(log))
    return [log.rows(slice(cut))], [log.rows(slice(cut, None))]
