"""The compiled regressor against Pinocchio, on random trees."""

import numpy as np
import pinocchio
import pytest

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.arm_joints import tip_joint
from localfit_ros.robot.regressor import MOMENTS, Regressor, update_regressor
from localfit_ros.urdf import driver_of, moving_joints, read_urdf, without_limits
from support.data import shared
from support.urdfs import random_tree


def pinocchios_regressor(urdf, driven, position, velocity, acceleration):
    """The (J, 10 B) regressor of a whole tree, in which mimic joints load their leaders."""
    model, known = pinocchio.buildModelFromXML(without_limits(urdf)), moving_joints(urdf)
    gearing, offsets = np.zeros((model.nv, len(driven))), np.zeros(model.nv)
    for body, name in enumerate(list(model.names)[1:]):
        leader, multiplier, offsets[body] = driver_of(name, known, driven)
        gearing[body, driven.index(leader)] = multiplier
    pose = pinocchio.integrate(model, pinocchio.neutral(model), gearing @ position + offsets)
    motion = gearing @ velocity, gearing @ acceleration
    own = pinocchio.computeJointTorqueRegressor(model, model.createData(), pose, *motion)
    return gearing.T @ own.reshape(model.nv, -1)


@pytest.mark.parametrize("seed", range(20))
def test_the_regressor_equals_pinocchios(seed):
    urdf, random = random_tree(seed), np.random.default_rng(seed)
    driven = [name for name, joint in moving_joints(urdf).items() if not joint.mimics]
    driven = random.permutation(driven).tolist()
    body, motion = RigidBody(urdf, driven), random.normal(0, 2, (3, 2, len(driven)))
    expected = pinocchios_regressor(urdf, driven, *motion[:, -1])
    assert body.regressors(*motion)[-1] == pytest.approx(expected, abs=1e-9)
    assert body.torques(*motion[:, -1]) == pytest.approx(expected @ body.parameters.ravel())

    regressor = Regressor.of(body.tree, len(driven))
    update_regressor(regressor, *motion[:, -1])
    weight = (regressor.gravity * body.parameters[:, :MOMENTS]).sum((1, 2))
    assert weight == pytest.approx(body.gravity(motion[0, -1]))


@pytest.mark.parametrize("seed", range(5))
def test_a_joint_that_is_left_out_stands_at_zero(seed):
    urdf = random_tree(seed)
    driven = [name for name, joint in moving_joints(urdf).items() if not joint.mimics]
    state = np.random.default_rng(seed).normal(size=(3, len(driven)))
    state[:, -1] = 0
    whole = RigidBody(urdf, driven).torques(*state)
    assert RigidBody(urdf, driven[:-1]).torques(*state[:, :-1]) == pytest.approx(whole[:-1])


def test_a_payload_hangs_on_the_arms_last_joint_and_not_on_a_finger():
    known = moving_joints(read_urdf(shared("panda/panda.urdf")))
    assert tip_joint(known, list(known)) == "panda_joint7"
    unnamed = {name.replace("finger", "slide"): joint for name, joint in known.items()}
    assert tip_joint(unnamed, list(unnamed)) == "panda_joint7"
