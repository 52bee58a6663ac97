"""Runs each node's library once on made-up data, which leaves its compiled code on disk."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from localfit_ros.demo.data import generated_arm, generated_grasps
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.crossfade import crossfade_all, new_crossfades
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.monitor import GateMonitor
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.harness.objects import SCHEMA


def precompile() -> None:
    """Compile whatever is not yet on disk."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(part, Path(folder)) for part in (_arm, _grasps)]:
            job.result()


def _arm(folder: Path) -> None:
    arm = generated_arm(None)
    log = arm.replayed
    save_model(folder / "friction.npz", fit_friction([log], arm.source))
    settings = CorrectorSettings(learn=True, add_rigid_body=True)
    corrector = Corrector(load_model(folder / "friction.npz"), settings)
    crossfade_all(new_crossfades(1), np.zeros(1), 0.0, 0.0, 1.0)  # For CorrectionListener.
    monitor = GateMonitor(fit_joint_gate([log]))
    for state in log.messages():
        motion = state.names, state.position, state.velocity
        corrector.follow(*motion)
        corrector.step(state.stamp, *motion, state.effort)
        monitor.on_joint_state(state.stamp, *motion)


def _grasps(folder: Path) -> None:
    with GraspMemory(folder / "shapes.db", SCHEMA) as memory:
        memory.warm_up()
    outcomes = generated_grasps().outcomes
    with GraspMemory(folder / "sizes.db", outcomes.schema) as memory:
        memory.store.add(outcomes)
    with GraspMemory(folder / "sizes.db") as memory:
        memory.warm_up()
