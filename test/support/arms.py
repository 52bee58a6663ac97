"""A two-joint arm whose friction is known, and logs of it."""

import numpy as np

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog, write_table
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints

JOINTS = ("shoulder", "elbow")
HOME = (0.6, 0.5)
_LINK = """<link name="{name}"><inertial><origin xyz="0 0 0.2"/><mass value="{mass}"/>
  <inertia ixx="0.05" iyy="0.05" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>"""
_JOINT = """<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{child}"/>
  <origin xyz="0 0 0.4"/><axis xyz="0 1 0"/>
  <limit lower="-3" upper="3" velocity="3" effort="100"/></joint>"""
URDF = f"""<robot name="two"><link name="base"/>
{_LINK.format(name="upper", mass=4)}{_LINK.format(name="lower", mass=3)}
{_JOINT.format(name="shoulder", parent="base", child="upper")}
{_JOINT.format(name="elbow", parent="upper", child="lower")}</robot>"""
LOADED = URDF.replace('<mass value="3"/>', '<mass value="3.4"/>')


def stribeck(velocity):
    return np.sign(velocity) * (2 + 1.5 * np.exp(-((velocity / 0.2) ** 2))) + velocity


def coulomb_viscous(velocity):
    return 2 * np.sign(velocity) + velocity


def log_along(time, position, friction=stribeck, *, noise=0.001, seed=0, urdf=URDF):
    random = np.random.default_rng(seed)
    velocity = np.gradient(position, time, axis=0)
    acceleration = np.gradient(velocity, time, axis=0)
    model = RigidBody(urdf, JOINTS).torques(position, velocity, acceleration)
    effort = model + friction(velocity) + random.normal(0, 0.03, model.shape)
    velocity = velocity + random.normal(0, noise, model.shape)
    channels = {"velocity": velocity, "effort": effort, "model_effort": model}
    return JointLog.of(f"run{seed}", JOINTS, time + 10, position, **channels)


def make_log(seed=0, seconds=40, friction=stribeck, *, rate=100, **options):
    joints = moving_joints(URDF)
    motion = excitation(joints, HOME, reach=1.0, speed=1.0, duration=seconds, seed=seed)
    time = np.arange(seconds * rate) / rate
    return log_along(time, motion.sample(time), friction, seed=seed, **options)


def save_csv(path, log, channels=("position", "velocity", "effort", "model_effort")):
    columns = {
        f"{joint}/{channel}": getattr(log, channel)[:, column]
        for column, joint in enumerate(log.joints)
        for channel in channels
    }
    with path.open("w", newline="") as stream:
        write_table(stream, {"time": log.time, **columns})
    return path
