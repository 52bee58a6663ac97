"""The simulated controller's link to the real nodes, over ROS and on simulated time."""

import math
import signal
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from localfit_ros import FrictionModel, Gate
from localfit_ros.arrays import Floats
from localfit_ros.harness.arm import NAMES
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.nodes import messages
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.sim.friction.plant import CYCLE
from localfit_ros.srv import AddFeedforward

# Seconds. The nodes' watchdogs read the steady clock. The physics waits for a busy computer, so
# they must wait too.
_TIMEOUT = 10.0
_CYCLES_PER_TICK = 5  # Of /clock, which costs each node as much to receive as a joint state.


class Bridge(Graph):
    """Runs friction_correction, and distance_gate if a gate is given, in step with the physics.

    Args:
        model: The friction node's model.
        gate: The gate node's model.
        lifetime: Simulated seconds after which the friction node gets SIGKILL.
        **parameters: The friction node's parameters.

    Attributes:
        correction: The friction node's latest message.
        familiar: The gate's answer in each cycle so far.
    """

    def __init__(
        self,
        model: FrictionModel,
        gate: Gate | None = None,
        lifetime: float = math.inf,
        **parameters: Any,
    ) -> None:
        super().__init__()
        self.familiar: list[bool] = []
        self._cycles, self._lifetime = 0, lifetime
        common = {"use_sim_time": True, "timeout": _TIMEOUT}
        parameters = common | {"learned_folder": self.folder} | parameters
        self._friction = self.start_with_model("friction_correction", model, **parameters)
        if gate:
            self.start_with_model("distance_gate", gate, **common)
        self._clock = self.node.create_publisher(Clock, "clock", 1)
        self._feed = LockStep(self, "friction_correction", *["distance_gate"] * bool(gate))

    def exchange(self, measured: dict[str, Floats], wanted: dict[str, Floats] | None) -> Floats:
        """Publish one control cycle, wait for the nodes' answers, and return the correction.

        Args:
            measured: The arm's position, velocity and effort, by their names in JointState.
            wanted: The reference's position and velocity, if there is a reference.

        Returns:
            The torque to add to each joint in N m, which is zero once it has expired.
        """
        self._cycles += 1
        stamp = messages.to_time(self._cycles * round(CYCLE * 1e9))

        def message(fields: dict[str, Floats]) -> JointState:
            state = JointState(name=NAMES, **{key: row.tolist() for key, row in fields.items()})
            state.header.stamp = stamp
            return state

        if messages.seconds(stamp) <= self._lifetime:
            answers = self._feed.send(message(measured), wanted and message(wanted))
            self.correction, *verdicts = answers
            self.familiar += [verdict.familiar for verdict in verdicts]
        elif self._friction.poll() is None:
            self.stop(self._friction, signal.SIGKILL)
        if self._cycles % _CYCLES_PER_TICK == 0:
            self._clock.publish(Clock(clock=stamp))
        latest = self.correction
        age = messages.seconds(stamp) - messages.seconds(latest.header.stamp)
        return np.where(age < messages.seconds(latest.valid_for), latest.effort, 0.0)

    def add_feedforward(self, motion: Trajectory) -> Trajectory:
        """Return `motion` with the effort that the node's `~/add_feedforward` adds to it."""
        service, planned = "friction_correction/add_feedforward", messages.to_trajectory(motion)
        reply = self.call_or_raise(AddFeedforward, service, trajectory=planned)
        return messages.from_trajectory(reply.trajectory)
