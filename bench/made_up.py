"""Data of any size."""

import numpy as np

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness import arm
from localfit_ros.logs import JointLog
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints

FEATURES = [f"feature{number}" for number in range(8)]

_SEVENTH = """<joint name="spin" type="revolute"><parent link="tool"/><child link="disc"/>
<axis xyz="0 1 0"/><limit lower="-3" upper="3" velocity="3" effort="28"/></joint>
<link name="disc"><inertial><mass value="0.3"/>
<inertia ixx="0.02" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link></robot>"""
URDF = arm.URDF.replace("</robot>", _SEVENTH)
JOINTS = moving_joints(URDF)


def grasp_rows(count, seed=0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, len(FEATURES)))
    return rows, rows[:, 0] + rows[:, 1] ** 2 + random.normal(0, 0.5, count) > 1


def grasp_store(path, count):
    rows, held = grasp_rows(count)
    schema = Schema(FEATURES, has_pose=False)
    with GraspStore(path, schema) as store:
        store.add(Outcomes.of(schema, np.column_stack([rows, np.zeros(count)]), held))
    return path


def joint_log(seconds, rate, seed=0):
    """Seven joints with Stribeck and load friction, and noisy sensors."""
    motion = excitation(JOINTS, [*arm.HOME, 0], reach=1, speed=1.2, duration=seconds, seed=seed)
    time, random = np.arange(seconds * rate) / rate, np.random.default_rng(seed)
    position, velocity, acceleration = (motion.sample(time, order) for order in range(3))
    model = RigidBody(URDF, list(JOINTS)).torques(position, velocity, acceleration)
    effort = model + 2 * np.sign(velocity) + velocity + arm.extra_friction(velocity, model, 2.0)
    effort += random.normal(0, 0.1, effort.shape)
    velocity += random.normal(0, 0.002, velocity.shape)
    return JointLog.of(
        "made up", list(JOINTS), time + 1, position, velocity=velocity, effort=effort
    )
