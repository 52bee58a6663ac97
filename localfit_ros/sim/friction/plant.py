"""The arm in Gazebo: torque in, true position and velocity out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np
from gz import sim8

from localfit_ros.arrays import Floats
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness import arm
from localfit_ros.sim.world import World
from localfit_ros.urdf import moving_joints, read_urdf

URDF = read_urdf(arm.URDF)
ARM_JOINTS = moving_joints(URDF)
NAMES = tuple(ARM_JOINTS)
HOME: Floats = np.array(arm.HOME)
STEP = 0.001  # Seconds of physics.
STEPS_PER_CYCLE = 4
CYCLE = STEP * STEPS_PER_CYCLE  # Seconds for which a command is held.

Control = Callable[[int, Floats, Floats], Floats]  # Cycle, position and velocity to torque.

_REST: Floats = np.zeros(len(NAMES))
_BROADCASTER = (
    '<plugin filename="gz-sim-scene-broadcaster-system" name="gz::sim::systems::SceneBroadcaster"/>'
)


class Plant:
    """Gazebo applies the URDF's Coulomb and viscous friction. `stribeck` adds `extra_friction`."""

    def __init__(
        self, sdf: Path, urdf: str, *, stribeck: bool, friction: float, window: bool
    ) -> None:
        self._friction = friction
        self._body, self._stribeck = RigidBody(urdf, NAMES), stribeck
        self._coulomb = np.array([joint.friction for joint in moving_joints(urdf).values()])
        self._joints: list[Any] = []
        self._control: Control | None = None
        self._began, self._start = 0, HOME
        self._command = self._gravity = _REST
        self.world = World(sdf, self._step, window=window)

    def run(self, cycles: int, control: Control, start: Floats = HOME) -> None:
        """Put the arm at rest at `start`, and then give it to `control`."""
        self._control, self._start = None, start
        self.world.run(2)  # Gazebo reports a joint's state one step after it is asked to.
        self._control, self._began = control, self.world.steps
        self.world.run(cycles * STEPS_PER_CYCLE)

    def _step(self, _: Any, entities: Any) -> None:
        if self._control is None:
            self._go_to_start(entities)
            return
        velocity = np.array([joint.velocity(entities)[0] for joint in self._joints])
        cycle, within = divmod(self.world.steps - self._began, STEPS_PER_CYCLE)
        if within == 0:
            position = np.array([joint.position(entities)[0] for joint in self._joints])
            self._command = self._control(cycle, position, velocity)
            self._gravity = self._body.gravity(position)
        torque = self._command
        if self._stribeck:
            torque = torque - arm.extra_friction(
                velocity, self._friction * self._gravity, self._coulomb
            )
        for joint, force in zip(self._joints, torque.tolist(), strict=True):
            joint.set_force(entities, [force])

    def _go_to_start(self, entities: Any) -> None:
        world = sim8.World(sim8.world_entity(entities))
        model = sim8.Model(world.model_by_name(entities, "arm"))
        self._joints = [sim8.Joint(model.joint_by_name(entities, name)) for name in NAMES]
        holding = self._body.gravity(self._start)
        for joint, angle, force in zip(self._joints, self._start.tolist(), holding, strict=True):
            joint.enable_position_check(entities, True)
            joint.enable_velocity_check(entities, True)
            joint.reset_position(entities, [angle])
            joint.reset_velocity(entities, [0.0])
            joint.set_force(entities, [force])


@contextmanager
def gazebo_arm(
    *, stribeck: bool, payload: float = 0.0, friction: float = 1.0, window: bool = False
) -> Iterator[Plant]:
    """The arm in a world of its own, with `payload` kilograms in its tool.

    All its friction is multiplied by `friction`.
    """
    robot = ElementTree.fromstring(URDF)
    (mass,) = robot.findall("link[@name='tool']/inertial/mass")
    mass.set("value", str(float(mass.attrib["value"]) + payload))
    for dynamics in robot.findall("joint/dynamics"):
        dynamics.attrib = {key: str(friction * float(value)) for key, value in dynamics.items()}
    urdf = ElementTree.tostring(robot, "unicode")
    with TemporaryDirectory(prefix="localfit-") as folder:
        model, sdf = Path(folder, "arm.urdf"), Path(folder, "world.sdf")
        model.write_text(urdf)
        template = Path(__file__).with_name("world.sdf").read_text()
        plugins = _BROADCASTER if window else ""
        sdf.write_text(template.format(step=STEP, pace=int(window), plugins=plugins, urdf=model))
        plant = Plant(sdf, urdf, stribeck=stribeck, friction=friction, window=window)
        with plant.world:
            yield plant
