"""Joint states at a steady rate, and the delay of each answer."""

import gc
import time
from pathlib import Path

import numpy as np
from sensor_msgs.msg import JointState

from bench.made_up import URDF, joint_log
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import save_model
from localfit_ros.friction.model import TorqueSource
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.gate.format import save_gate
from localfit_ros.msg import FrictionCorrection
from localfit_ros.nodes.messages import to_time
from localfit_ros.nodes.replay import to_joint_state

ECHO = str(Path(__file__).with_name("echo.py"))


class Stream:
    """Each subject hears a topic of its own. The gate hears them all, so it is always running."""

    def __init__(self, graph):
        self.graph, log = graph, joint_log(40, 500)
        self.states = [to_joint_state(message) for message in log.messages()]
        self.model = graph.folder / "friction.npz"
        save_model(self.model, fit_friction([log], TorqueSource(URDF)))
        save_gate(graph.folder / "gate.npz", fit_joint_gate([log]))
        self.gate = graph.start("distance_gate", model=graph.folder / "gate.npz")
        self.publishers = {"": graph.node.create_publisher(JointState, "joint_states", 10)}
        self.answered = {}

    def add(self, name, **parameters):
        remappings = f"__node:={name}", f"joint_states:={name}/in"
        if name == "echo":
            process = self.graph.start_program([ECHO], remappings, {})
        else:
            process = self.graph.start(
                "friction_correction", *remappings, model=self.model, **parameters
            )
        kind, topic = (JointState, "out") if name == "echo" else (FrictionCorrection, "correction")
        self.graph.node.create_subscription(kind, f"{name}/{topic}", self._take, 100)
        self.publishers[name] = self.graph.node.create_publisher(JointState, f"{name}/in", 10)
        ready = (publisher.get_subscription_count for publisher in self.publishers.values())
        for count in ready:
            self.graph.wait(count, name)
        self.run(name, 500, 1)
        gc.freeze()
        return process

    def run(self, name, rate, seconds):
        """The delays in microseconds, and the share of states that were answered."""
        self.answered, sent, began = {}, [], time.monotonic()
        for number in range(round(rate * seconds)):
            self.graph.spin(lambda: False, began + number / rate - time.monotonic())
            state = self.states[number * 500 // rate % len(self.states)]
            sent.append(time.monotonic_ns())
            state.header.stamp = to_time(sent[-1])
            self.publishers[name].publish(state)
            self.publishers[""].publish(state)
            self.graph.spin(lambda: False, 1e-5)
        self.achieved = len(sent) / (time.monotonic() - began)
        self.graph.spin(lambda: False, 0.05)
        delays = [(self.answered[stamp] - stamp) / 1000 for stamp in sent if stamp in self.answered]
        return np.array(delays), len(delays) / len(sent)

    def _take(self, message):
        stamp = message.header.stamp
        self.answered[stamp.sec * 10**9 + stamp.nanosec] = time.monotonic_ns()
