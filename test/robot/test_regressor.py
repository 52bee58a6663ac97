"""The compiled regressor against Pinocchio, on random trees."""

import numpy as np
import pytest

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.arm_joints import tip_joint
from localfit_ros.robot.regressor import MOMENTS, Regressor, update_regressor
from localfit_ros.urdf import moving_joints, read_urdf
from support.data import shared
from support.urdfs import random_tree


@pytest.mark.parametrize("seed", range(20))
def test_the_regressor_equals_pinocchios(seed):
    urdf, random = random_tree(seed), np.random.default_rng(seed)
    driven = [name for name, joint in moving_joints(urdf).items() if not joint.mimics]
    joints = list(random.permutation(driven)[: max(len(driven) - 1, 1)])
    body = RigidBody(urdf, joints)
    regressor = Regressor.of(body.tree(), len(joints))
    for state in random.normal(0, 2, (2, 3, len(joints))):
        update_regressor(regressor, *state)
    assert regressor.whole == pytest.approx(body.regressors(*state[:, None])[0], abs=1e-9)
    assert (regressor.whole * body.parameters()).sum((1, 2)) == pytest.approx(body.torque(*state))
    weight = (regressor.gravity * body.parameters()[:, :MOMENTS]).sum((1, 2))
    assert weight == pytest.approx(body.gravity(state[0]))


@pytest.mark.parametrize("seed", range(5))
def test_a_joint_that_is_left_out_stands_at_zero(seed):
    urdf = random_tree(seed)
    driven = [name for name, joint in moving_joints(urdf).items() if not joint.mimics]
    state = np.random.default_rng(seed).normal(size=(3, len(driven)))
    state[:, -1] = 0
    whole = RigidBody(urdf, driven).torque(*state)
    assert RigidBody(urdf, driven[:-1]).torque(*state[:, :-1]) == pytest.approx(whole[:-1])


def test_a_payload_hangs_on_the_arms_last_joint_and_not_on_a_finger():
    known = moving_joints(read_urdf(shared("panda/panda.urdf")))
    assert tip_joint(known, list(known)) == "panda_joint7"
    unnamed = {name.replace("finger", "slide"): joint for name, joint in known.items()}
    assert tip_joint(unnamed, list(unnamed)) == "panda_joint7"
