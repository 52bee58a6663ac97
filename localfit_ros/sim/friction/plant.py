"""A torque-controlled arm in Gazebo, which reports noise-free joint positions and velocities."""

from collections.abc import Callable, Iterable
from itertools import cycle
from tempfile import NamedTemporaryFile
from typing import Any
from xml.etree import ElementTree

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness.arm import HOME, JOINTS, NAMES, URDF, extra_friction
from localfit_ros.sim.world import STEP, World, find_joint

STEPS_PER_CYCLE = 4
CYCLE = STEP * STEPS_PER_CYCLE  # Seconds for which each command is held.

Control = Callable[[int, Floats, Floats], Floats]  # From cycle, position and velocity to torque.


class Plant(World):
    """A six-joint, torque-controlled arm in Gazebo, with Coulomb and viscous joint friction.

    Args:
        stribeck: Also apply nonlinear friction that depends on speed and load.
        payload: Kilograms to add to the tool's mass.
        friction: A factor by which to multiply all of the arm's friction.
        window: Show the arm in Gazebo's GUI.
    """

    def __init__(
        self, *, stribeck: bool, payload: float = 0.0, friction: float = 1.0, window: bool = False
    ) -> None:
        robot = ElementTree.fromstring(URDF)
        (mass,) = robot.findall("link[@name='tool']/inertial/mass")
        mass.set("value", str(float(mass.attrib["value"]) + payload))
        _scale(robot.findall("joint/dynamics"), friction)
        self._body = RigidBody(ElementTree.tostring(robot, "unicode"), NAMES)
        self._stribeck, self._friction = stribeck, friction
        self.coulomb = friction * np.array([joint.friction for joint in JOINTS.values()])
        self._control: Control | None = None
        with NamedTemporaryFile(suffix=".urdf") as urdf:
            ElementTree.ElementTree(robot).write(urdf.name)
            super().__init__("friction/scene.sdf.j2", window=window, urdf=urdf.name)

    def run(self, cycles: int, control: Control, start: Floats = HOME) -> None:
        """Reset the arm to rest at the joint angles `start`, and simulate `cycles` control cycles.

        In each cycle, `control` takes the cycle's number and the joints' positions and velocities,
        and returns the joint torques in N m.
        """
        self._control, self._start = None, start
        self.advance(2)  # Gazebo reports a joint's state one step after it is asked to.
        self._control, self._began = control, self.steps
        self.advance(cycles * STEPS_PER_CYCLE)

    def before_step(self, entities: Any) -> None:
        torque = self._drive(entities, self._control) if self._control else self._reset(entities)
        for joint, force in zip(self._joints, torque.tolist(), strict=True):
            joint.set_force(entities, [force])

    def _reset(self, entities: Any) -> Floats:
        """Move the arm to its starting pose, and return the torque that holds it there."""
        self._joints = [find_joint(entities, "arm", name) for name in NAMES]
        for joint, angle in zip(self._joints, self._start.tolist(), strict=True):
            joint.reset_position(entities, [angle])
            joint.reset_velocity(entities, [0.0])
        return self._body.gravity(self._start)

    def _drive(self, entities: Any, control: Control) -> Floats:
        """Return the joint torques to apply in this physics step, in N m.

        `control` gives a new command at the start of each control cycle. Gazebo cannot simulate the
        nonlinear friction, so that friction is subtracted from the command here if it is enabled.
        """
        velocity = np.array([joint.velocity(entities)[0] for joint in self._joints])
        number, within = divmod(self.steps - self._began, STEPS_PER_CYCLE)
        if within == 0:
            position = np.array([joint.position(entities)[0] for joint in self._joints])
            self._command = control(number, position, velocity)
            self._load = self._friction * self._body.gravity(position)
        if self._stribeck:
            return self._command - extra_friction(velocity, self._load, self.coulomb)
        return self._command


def urdf_with_masses(factors: Iterable[float]) -> str:
    """Return the simulated arm's URDF text, with each link's mass and inertia scaled by a factor.

    The links take `factors` in order. If there are fewer factors than links, the factors repeat.
    """
    robot = ElementTree.fromstring(URDF)
    for inertial, factor in zip(robot.iter("inertial"), cycle(factors)):
        _scale(inertial.findall("mass") + inertial.findall("inertia"), factor)
    return ElementTree.tostring(robot, "unicode")


def _scale(elements: list[ElementTree.Element], factor: float) -> None:
    """Multiply every attribute of these XML elements by a factor."""
    for element in elements:
        element.attrib = {key: str(factor * float(value)) for key, value in element.items()}
