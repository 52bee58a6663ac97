"""Filling Numba's on-disk cache in advance, so that the nodes need not compile at start-up.

The numerical code behind each node is run once on a small generated example.
"""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from localfit_ros import GraspMemory, JointLog, fit_friction, fit_gate
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.crossfade import crossfade_all, new_crossfades
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.format import load_model
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.gate.monitor import GateMonitor
from localfit_ros.grasp.hand import Hand
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema

# The smallest arm that compiles the same code as any other. With one joint, arrays that are
# strided on a real arm would be contiguous, which is another type to the compiler.
_LINK = """<link name="{1}"><inertial><origin xyz="0 0 0.2"/><mass value="1"/>
  <inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{1}" type="continuous"><parent link="{0}"/><child link="{1}"/>
  <origin xyz="0 0 0.4"/><axis xyz="0 1 0"/></joint>"""
_JOINTS = "upper", "lower"
_LINKS = _LINK.format("base", "upper") + _LINK.format(*_JOINTS)
_URDF = f'<robot name="pendulum"><link name="base"/>{_LINKS}</robot>'


def precompile() -> None:
    """Compile and cache the Numba functions that the nodes use, in two worker processes."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(part, Path(folder)) for part in (_arm_nodes, _grasp_memory)]:
            job.result()


def _arm_nodes(folder: Path) -> None:
    """Make Numba compile the code behind the friction_correction and distance_gate nodes.

    A friction model and a gate are fitted to a generated log of a double pendulum, and then run on
    each sample of that log. Temporary files go in `folder`.
    """
    time, rates = np.arange(1, 13, 0.01), np.array([1.0, 1.7])
    angle, speed = np.sin(np.outer(time, rates)), rates * np.cos(np.outer(time, rates))
    effort = RigidBody(_URDF, _JOINTS).torques(angle, speed, -angle * rates**2) + np.sign(speed)
    log = JointLog.of("pendulum", _JOINTS, time, angle, velocity=speed, effort=effort)
    (urdf := folder / "pendulum.urdf").write_text(_URDF)
    # A node reads its model from a file, which can change the arrays' layout and so their types.
    fit_friction(log, urdf=urdf).save(file := folder / "friction.npz")
    corrector = Corrector(load_model(file), CorrectorSettings(learn=True, add_rigid_body=True))
    crossfade_all(new_crossfades(1), np.zeros(1), 0.0, 0.0, 1.0)  # For CorrectionListener.
    monitor = GateMonitor(fit_gate(log))
    for state in log.messages():
        motion = state.names, state.position, state.velocity
        corrector.set_reference(*motion)
        corrector.step(state.stamp, *motion, state.effort)
        monitor.on_joint_state(state.stamp, *motion)


def _grasp_memory(folder: Path) -> None:
    """Make Numba compile the code behind the grasp_memory node, for both kinds of grasp store.

    Warm-up queries run on an empty store for point clouds, and on a store of random attempts that
    describes objects by numeric features. Both stores are created in `folder`.
    """
    hand = Hand(0.08, 0.05, 0.02, 0.02, palm=(0.06, 0.2, 0.09), fingertip=0.1, closing_axis="y")
    with GraspMemory(folder / "clouds.db", Schema().with_hand({"hand": hand})) as memory:
        memory.warm_up()
    schema = Schema(["size"])
    values = np.random.default_rng(0).uniform(0.01, 0.1, (500, len(schema.columns)))
    with GraspMemory(folder / "sizes.db", schema) as memory:
        memory.store.add(Outcomes.of(schema, values, values[:, 0] < 0.05))
    with GraspMemory(folder / "sizes.db") as memory:  # Opening it fits the scorer to those rows.
        memory.warm_up()
