"""Made-up logs of the project's six-joint arm: wrong masses, payloads and coupled wrists."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pinocchio

from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness import arm
from localfit_ros.logs import JointLog
from localfit_ros.robot.excitation import excitation
from localfit_ros.urdf import moving_joints

URDF = arm.URDF
JOINTS = moving_joints(URDF)
NAMES, HOME = tuple(JOINTS), np.array(arm.HOME)
COULOMB, VISCOUS = np.array([(joint.friction, joint.damping) for joint in JOINTS.values()]).T
MOTOR_INERTIA = np.array([0.8, 0.8, 0.4, 0.1, 0.1, 0.1])
RATE = 100

# Each row is a motor: how far it turns with the last two joints.
WRISTS = {"sum": [[1, 0], [1, 1]], "differential": [[1, 1], [-1, 1]], "0.4": [[1, 0], [0.4, 1]]}


def with_wrong_masses(seed, error=0.2):
    """The true arm, where `URDF` is the one on paper."""
    robot, random = ElementTree.fromstring(URDF), np.random.default_rng(seed)
    for inertial in robot.iter("inertial"):
        factor = 1 + error * random.choice([-1, 1, 1])
        for part in inertial.findall("mass") + inertial.findall("inertia"):
            part.attrib = {key: str(factor * float(value)) for key, value in part.items()}
        centre = np.array(inertial.find("origin").get("xyz").split(), float)
        inertial.find("origin").set("xyz", " ".join(map(str, centre + random.normal(0, 0.01, 3))))
    return ElementTree.tostring(robot, "unicode")


TRUE = with_wrong_masses(1)


def excited(seconds, seed, reach=0.8, speed=1.0):
    motion = excitation(JOINTS, HOME, reach=reach, speed=speed, duration=seconds, seed=seed)
    return motion.sample(np.arange(seconds * RATE) / RATE)


def periodic(seconds, seed, period):
    """Three harmonics on each joint."""
    random, phase = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE / period
    waves = [
        random.uniform(0.2, 0.5, 6)
        / k
        * np.sin(2 * np.pi * (k * phase[:, None] + random.random(6)))
        for k in (1, 2, 3)
    ]
    return HOME + sum(waves)


def derivatives(position):
    velocity = np.gradient(position, axis=0) * RATE
    return position, velocity, np.gradient(velocity, axis=0) * RATE


def log_of(position, seed=0, urdf=URDF, wrist=None, stribeck=True):
    """Effort is that of the arm in `urdf`. `model_effort` is that of `URDF`."""
    random, motion = np.random.default_rng(seed), derivatives(position)
    rigid, gears = RigidBody(urdf, NAMES).torques(*motion), np.eye(6)
    if wrist:
        gears[4:, 4:] = WRISTS[wrist]
    speed, rate = motion[1] @ gears.T, motion[2] @ gears.T
    motors = COULOMB * np.tanh(speed / 0.005) + VISCOUS * speed + MOTOR_INERTIA * rate
    motors += stribeck * arm.extra_friction(speed, rigid, COULOMB)
    return JointLog.of(
        f"run{seed}",
        NAMES,
        1 + np.arange(len(position)) / RATE,
        position,
        velocity=motion[1] + random.normal(0, 0.002, position.shape),
        effort=rigid + motors @ gears + random.normal(0, 0.02, position.shape) * COULOMB,
        model_effort=RigidBody(URDF, NAMES).torques(*motion),
    )


def wrist_together(seed, seconds=6):
    """The last two joints move alike, but for a fifth of their motion."""
    position = periodic(seconds, seed, 4.3)
    position[:, 5] = position[:, 4] + 0.2 * (position[:, 5] - HOME[5])
    return position


def carrying(log, mass, centre=(0.02, -0.03, 0.1)):
    """With a point mass, which may be one for each row, at `centre` in the tool's frame."""
    point = pinocchio.Inertia(1.0, np.array(centre), np.zeros((3, 3))).toDynamicParameters()
    torque = RigidBody(URDF, NAMES).regressors(*derivatives(log.position))[:, :, -10:] @ point
    torque *= np.reshape(mass, (-1, 1))
    speed, loaded = derivatives(log.position)[1], log.model_effort + torque
    friction = arm.extra_friction(speed, loaded, 0) - arm.extra_friction(speed, log.model_effort, 0)
    return replace(log, effort=log.effort + torque + friction)


def pushed(log, force, during, joint="roll"):
    """With a force, fixed in the world, on this joint's origin, from and to these seconds."""
    model, effort = pinocchio.buildModelFromXML(URDF), log.effort.copy()
    data, frame = model.createData(), model.getFrameId(joint)
    for row in range(round(during[0] * RATE), round(during[1] * RATE)):
        axes = pinocchio.LOCAL_WORLD_ALIGNED
        jacobian = pinocchio.computeFrameJacobian(model, data, log.position[row], frame, axes)
        effort[row] -= force @ jacobian[:3]
    return replace(log, effort=effort)
