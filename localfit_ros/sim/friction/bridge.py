"""The simulated controller's link to the shipped nodes, over ROS and on sim time."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from localfit_ros.arrays import Floats
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import FrictionModel
from localfit_ros.gate.format import save_gate
from localfit_ros.gate.model import Gate
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.lockstep import LockStep
from localfit_ros.logs import JointMessage
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes import messages
from localfit_ros.nodes.replay import to_joint_state
from localfit_ros.robot.trajectory import Trajectory
from localfit_ros.sim.friction.controller import Cycle
from localfit_ros.sim.friction.plant import CYCLE, NAMES
from localfit_ros.srv import AddFeedforward

# The watchdogs read the steady clock. Physics waits for a busy computer, so they must wait too.
_TIMEOUT = 10.0
_CYCLES_PER_TICK = 5  # Of /clock, which costs each node as much to receive as a joint state.


class Bridge:
    """Publishes each cycle, and holds the physics until the nodes have answered."""

    def __init__(
        self, graph: Graph, model: FrictionModel, gate: Gate | None, parameters: dict[str, Any]
    ) -> None:
        self.familiar: list[bool] = []  # The gate's answer to each cycle.
        self._graph, self._cycles, self._alive = graph, 0, True
        self.correction = FrictionCorrection()
        common = {"use_sim_time": True, "timeout": _TIMEOUT}
        nodes = ["friction_correction"]
        save_model(file := graph.folder / "friction.npz", model)
        parameters = common | {"learned_folder": graph.folder} | parameters
        self._friction = graph.start("friction_correction", model=file, **parameters)
        if gate:
            save_gate(file := graph.folder / "gate.npz", gate)
            graph.start("distance_gate", model=file, **common)
            nodes.append("distance_gate")
        self._clock = graph.node.create_publisher(Clock, "clock", 1)
        self._nodes = LockStep(graph, *nodes)

    def exchange(self, cycle: Cycle, *, reference: bool = True) -> Floats:
        """The latest correction, or zero once it has expired."""
        self._cycles += 1
        stamp = messages.to_time(now := self._cycles * round(CYCLE * 1e9))
        if self._alive:
            state = _state(now, cycle.position, cycle.velocity, cycle.effort)
            wanted = _state(now, cycle.wanted_position, cycle.wanted_velocity, np.empty(0))
            self.correction, *verdicts = self._nodes.send(state, wanted if reference else None)
            self.familiar += [verdict.familiar for verdict in verdicts]
        if self._cycles % _CYCLES_PER_TICK == 0:
            self._clock.publish(Clock(clock=stamp))
        latest = self.correction
        age = messages.seconds(stamp) - messages.seconds(latest.header.stamp)
        return np.where(age < messages.seconds(latest.valid_for), latest.effort, 0.0)

    def add_feedforward(self, motion: Trajectory) -> Trajectory:
        """`motion` with the effort that the node adds to it."""
        service, planned = "friction_correction/add_feedforward", messages.to_trajectory(motion)
        reply = self._graph.call_or_raise(AddFeedforward, service, trajectory=planned)
        return messages.from_trajectory(reply.trajectory)

    def freeze(self) -> None:
        """Keep what has been learned, and learn no more."""
        self._graph.call(SetBool, "friction_correction/freeze", data=True)

    def kill(self) -> None:
        """SIGKILL the friction node, which so has no chance to publish a zero."""
        if self._alive:
            self._graph.stop(self._friction, signal.SIGKILL)
            self._alive = False


@contextmanager
def nodes(model: FrictionModel, gate: Gate | None = None, **parameters: Any) -> Iterator[Bridge]:
    """Run friction_correction with these parameters, and distance_gate if there is a gate."""
    with Graph() as graph:
        yield Bridge(graph, model, gate, parameters)


def _state(nanoseconds: int, position: Floats, velocity: Floats, effort: Floats) -> JointState:
    return to_joint_state(JointMessage(0.0, NAMES, position, velocity, effort, 0.0, nanoseconds))
