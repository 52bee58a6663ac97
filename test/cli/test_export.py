from dataclasses import replace

import numpy as np
import pinocchio
import pytest
import yaml

from localfit_ros.friction.bodies import BodyChange
from localfit_ros.friction.export import for_corrected_urdf
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.identification.prior import nearest_possible
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.inertia import is_possible
from localfit_ros.urdf import moving_joints, read_urdf
from support import arms
from support.commands import localfit, refusal
from support.drive import Drive
from support.six_joints import HOME, NAMES, TRUE
from support.urdfs import random_tree


@pytest.fixture
def exported(wrong_mass_model, tmp_path):
    save_model(tmp_path / "friction.npz", wrong_mass_model)
    said = localfit("export", tmp_path / "friction.npz", "-o", tmp_path / "new" / "out").err
    assert "give the node for_corrected_urdf.npz" in said
    return tmp_path / "new" / "out"


def test_the_urdf_has_the_true_arms_gravity(exported):
    corrected = RigidBody(read_urdf(exported / "corrected.urdf"), NAMES)
    assert corrected.gravity(HOME) == pytest.approx(RigidBody(TRUE, NAMES).gravity(HOME), abs=0.2)


@pytest.mark.parametrize("speed", [0.0, 0.4])
def test_with_its_model_the_arm_gets_the_same_torque_and_not_twice(
    exported, wrong_mass_model, speed
):
    velocity, totals = np.full(6, speed), []
    for model in wrong_mass_model, load_model(exported / "for_corrected_urdf.npz"):
        correction = Drive(model, correct_gravity=True).run(1, velocity, HOME, NAMES)[-1]
        totals.append(model.rigid_body().torques(HOME, velocity, 0 * velocity) + correction)
    assert totals[1] == pytest.approx(totals[0], abs=0.02)
    assert correction.any() == (speed != 0)


def test_the_yaml_has_each_joints_friction(tmp_path):
    log = arms.make_log(friction=arms.coulomb_viscous)
    save_model(tmp_path / "friction.npz", fit_friction([log], TorqueSource()))
    assert "no URDF" in localfit("export", tmp_path / "friction.npz", "-o", tmp_path).err
    elbow = yaml.safe_load((tmp_path / "friction.yaml").read_text())["joints"]["elbow"]
    assert (elbow["coulomb"], elbow["viscous"]) == pytest.approx((2, 1), abs=0.02)
    assert 0 < elbow["uncertainty"]["coulomb"] < 0.1


@pytest.mark.parametrize("name", ["corrected.urdf", "friction.yaml", "for_corrected_urdf.npz"])
def test_it_replaces_its_own_files_unless_they_were_edited(exported, tmp_path, name):
    localfit("export", tmp_path / "friction.npz", "-o", exported)
    mine = b"mine" if name.endswith("npz") else (exported / name).read_bytes() + b" "
    (exported / name).write_bytes(mine)
    assert name in refusal("export", tmp_path / "friction.npz", "-o", exported)
    assert (exported / name).read_bytes() == mine


@pytest.mark.parametrize("seed", range(8))
def test_any_possible_bodies_make_a_urdf_of_possible_links(friction_model, seed):
    urdf, random = random_tree(seed), np.random.default_rng(seed)
    joints = [name for name, one in moving_joints(urdf).items() if not one.mimics][:-1]
    paper = RigidBody(urdf, joints).parameters
    rough = paper * random.uniform(0.3, 1.5, (len(paper), 1)) + random.normal(0, 0.02, paper.shape)
    wanted, _ = nearest_possible(rough, np.zeros(0), np.eye(paper.size))
    change = BodyChange.none(urdf, joints)
    model = replace(
        friction_model,
        joints=tuple(joints),
        source=TorqueSource(urdf),
        bodies=change._replace(parameters=wanted - paper, applied=np.ones(len(joints))),
        coefficients={},
        sample_signals=np.zeros((1, 5, len(joints))),
        sample_residual=np.zeros((1, len(joints))),
    )
    written = for_corrected_urdf(model).source.urdf
    assert RigidBody(written, joints).parameters == pytest.approx(wanted, abs=1e-8)
    inertias = list(pinocchio.buildModelFromXML(written).inertias)[1:]
    assert all(is_possible(one.toDynamicParameters()) for one in inertias if one.mass)
