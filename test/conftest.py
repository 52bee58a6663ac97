from types import SimpleNamespace

import pytest
from hypothesis import settings

from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import save_gate
from localfit_ros.logs import read_log
from localfit_ros.urdf import read_urdf
from support import arms, six_joints
from support.data import shared

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def friction_model():
    return fit_friction([arms.make_log(seed) for seed in range(3)], TorqueSource(arms.URDF))


@pytest.fixture(scope="session")
def six_joint_model():
    log = six_joints.log_of(six_joints.excited(60, 0))
    return fit_friction([log], TorqueSource(six_joints.URDF))


@pytest.fixture(scope="session")
def wrong_mass_model():
    log = six_joints.log_of(six_joints.excited(60, 0), urdf=six_joints.TRUE)
    return fit_friction([log], TorqueSource(six_joints.URDF))


@pytest.fixture(scope="session")
def arm_files(tmp_path_factory, friction_model):
    """Models, a URDF and a log of the two-joint arm. Tests must leave them as they are."""
    folder = tmp_path_factory.mktemp("arm")
    files = SimpleNamespace(
        friction=folder / "friction.npz",
        gate=folder / "gate.npz",
        urdf=folder / "arm.urdf",
        log=arms.save_csv(folder / "log.csv", arms.make_log(7, 20)),
    )
    save_model(files.friction, friction_model)
    save_gate(files.gate, fit_joint_gate([arms.make_log(0)]))
    files.urdf.write_text(arms.URDF)
    return files


@pytest.fixture(scope="session")
def ur10e_from_column():
    logs = [read_log(shared(f"ur10e/train_{run}.csv")) for run in "abc"]
    return fit_friction(logs, TorqueSource())


@pytest.fixture(scope="session")
def ur10e_from_urdf():
    logs = [read_log(shared(f"ur10e/train_{run}_bag")) for run in "abc"]
    return fit_friction(logs, TorqueSource(read_urdf(shared("ur10e/ur10e.urdf"))))
