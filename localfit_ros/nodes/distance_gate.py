"""The distance_gate node, which flags poses and trajectories far from its training data."""

from dataclasses import dataclass, replace
from pathlib import Path

import faiss
import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from localfit_ros import msg
from localfit_ros.declared import parameter
from localfit_ros.errors import InputError
from localfit_ros.gate.format import load_gate
from localfit_ros.gate.model import Familiarity, Gate
from localfit_ros.gate.monitor import HYSTERESIS, SILENCE, GateMonitor
from localfit_ros.gate.route import check_poses, check_trajectory, check_vectors
from localfit_ros.gate.space import JOINTS, POSE, VECTOR
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.named import listed
from localfit_ros.nodes import messages
from localfit_ros.nodes.base.endpoints import InputTopic, OutputTopic, Service
from localfit_ros.nodes.base.node import OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.base.watchdog import Watchdog
from localfit_ros.robot.joints import timeout_parameter
from localfit_ros.srv import CheckFamiliarity


@dataclass(frozen=True)
class DistanceGateParameters:
    """The distance_gate node's ROS parameters.

    The node subscribes only to the kind of input that its model was fitted on.
    """

    model: str = parameter("", "The file from `localfit fit gate`. `~/teach` adds to it.")
    timeout: float = timeout_parameter()
    limit: float = parameter(
        0.0, "The largest familiar distance, in rad for joints. 0 uses the model's.", 0, live=True
    )
    frame: str = parameter("", "Poses in other frames are unfamiliar. Empty uses the first pose's.")
    hysteresis: float = parameter(
        HYSTERESIS,
        "A flagged input stays flagged until it is this share inside the limit.",
        0,
        0.9,
        live=True,
    )


class DistanceGateNode(LocalfitNode[DistanceGateParameters]):
    """Publishes how far each input is from the training data, and whether it is within the limit.

    The input is a joint state, a pose or a named vector, whichever the model was fitted on. If the
    input stops arriving, or the model cannot be loaded, the node publishes `familiar: false`.
    """

    JOINT_STATES = InputTopic("joint_states", JointState)
    POSES = InputTopic("~/pose", PoseStamped)
    VECTORS = InputTopic("~/vector", msg.NamedVector)
    FAMILIARITY = OutputTopic("~/familiarity", msg.Familiarity)
    CHECK = Service("~/check", CheckFamiliarity)
    TEACH = Service("~/teach", SetBool)

    monitor: GateMonitor

    def __init__(self) -> None:
        super().__init__("distance_gate", DistanceGateParameters)
        self._publisher = self.advertise(self.FAMILIARITY)
        self._message, self._latest = msg.Familiarity(), SILENCE
        self._frame = self.parameters.frame
        self._path = Path(self.parameters.model).expanduser()

    def start(self) -> None:
        super().start()
        if self.fault:
            self.every(self.parameters.timeout, lambda: self._publish(SILENCE))
        self.serve(self.CHECK, self._check, long=True)
        self.serve(self.TEACH, self._teach)

    def load(self) -> None:
        if not self.parameters.model:
            raise InputError("Set the parameter model to a file from `localfit fit gate`.")
        faiss.omp_set_num_threads(1)
        gate = load_gate(self._path)
        gate.check_rows(np.full((1, len(gate.space.names)), 0.5))  # Compiles the search now.
        self.monitor = GateMonitor(gate, timeout=self.parameters.timeout)
        self._fitted_limit, self._checked_against = gate.limit, NeighbourIndex(gate.known.points)
        self.apply(self.parameters)
        topic, callback = {
            JOINTS: (self.JOINT_STATES, self._on_state),
            POSE: (self.POSES, self._on_pose),
            VECTOR: (self.VECTORS, self._on_vector),
        }[gate.space.kind]
        self._watchdog = Watchdog(self, topic.name, self.parameters.timeout, self._on_silence)
        self.listen(topic, callback)
        self.get_logger().info(
            f"Watching {listed(gate.space.names)}; the limit is {gate.limit:.3g} {gate.space.unit}."
        )

    def apply(self, parameters: DistanceGateParameters) -> None:
        self.monitor.hysteresis = parameters.hysteresis
        self.monitor.gate.limit = self._message.limit = parameters.limit or self._fitted_limit

    def health(self) -> Health:
        familiarity, blame, gate = self._latest, self._latest.blame, self.monitor.gate
        details = familiarity._asdict() | {"limit": gate.limit, "points": len(gate.known)}
        if timing_fault := self._watchdog.timing_fault(self.monitor.latest):
            return Health(WARN, f"{timing_fault} That counts as unfamiliar.", details)
        if familiarity.distance == np.inf:
            return Health(WARN, f"Unfamiliar: {blame} is missing, stale or unusable.", details)
        if not familiarity.familiar:  # Every new text is logged, so the distance is only a detail.
            where = f"mostly in {blame}. The limit is {gate.limit:.3g} {gate.space.unit}"
            return Health(WARN, f"The input is outside the training data, {where}.", details)
        state = "being added to" if self.monitor.teaching else "within"
        return Health(OK, f"The input is {state} the training data.", details)

    def finish(self) -> None:
        self._publish(SILENCE)
        if not self.fault:
            self.monitor.save_taught(self._path)

    def _on_state(self, state: JointState) -> None:
        motion = state.name, state.position, state.velocity
        familiarity = self.monitor.on_joint_state(messages.stamp_of(state.header), *motion)
        if familiarity is not None:
            self._answer(familiarity, state.header.stamp)

    def _on_pose(self, pose: PoseStamped) -> None:
        self._frame = self._frame or pose.header.frame_id
        stamp = messages.stamp_of(pose.header)
        if pose.header.frame_id == self._frame:
            familiarity = self.monitor.on_vector(stamp, messages.from_pose(pose.pose))
        else:
            familiarity = self.monitor.on_vector(stamp, ())._replace(blame="frame_id")
        self._answer(familiarity, pose.header.stamp)

    def _on_vector(self, sample: msg.NamedVector) -> None:
        named = sample.features
        familiarity = self.monitor.on_named_vector(
            messages.stamp_of(sample.header), named.names, named.values
        )
        self._answer(familiarity, sample.header.stamp)

    def _answer(self, familiarity: Familiarity, stamp: Time) -> None:
        self._watchdog.feed(self.monitor.latest)
        self._publish(familiarity, stamp)

    def _on_silence(self, _elapsed: float) -> None:
        self._publish(self.monitor.expire())

    def _publish(self, familiarity: Familiarity, stamp: Time | None = None) -> None:
        message, self._latest = self._message, familiarity
        message.header.stamp = stamp or self.get_clock().now().to_msg()
        message.distance, message.familiar, message.trust, message.blame = familiarity
        self._publisher.publish(message)

    def _check(
        self, request: CheckFamiliarity.Request, response: CheckFamiliarity.Response
    ) -> None:
        gate, complete = self._own_gate(), True
        if sum(map(bool, (request.vectors, request.poses, request.trajectory.points))) != 1:
            raise InputError("Fill exactly one of vectors, poses and trajectory.")
        if request.vectors:
            named = [messages.from_features(vector, "input") for vector in request.vectors]
            results = check_vectors(gate, named)
        elif request.poses:
            results = check_poses(gate, [messages.from_pose(pose) for pose in request.poses])
        else:
            start = self.monitor.arm_state()
            results = check_trajectory(gate, messages.from_trajectory(request.trajectory), start)
            if not (complete := start is not None):
                response.status.message = (
                    f"No current pose has come on {self.resolve_topic_name('joint_states')}, so "
                    "the way to the first point could not be checked, and counts as unfamiliar."
                )
        response.results = [msg.Familiarity(limit=gate.limit, **one._asdict()) for one in results]
        response.familiar = complete and all(familiarity.familiar for familiarity in results)

    def _own_gate(self) -> Gate:
        """Return a copy of the gate model, with its own neighbour index, for the `~/check` thread.

        The original is not safe to search there, because the main thread adds training points to it
        while `~/teach` is on.
        """
        faiss.omp_set_num_threads(1)
        gate = self.monitor.gate
        if len(self._checked_against) != len(gate.known):
            self._checked_against = NeighbourIndex(gate.known.points)
        return replace(gate, known=self._checked_against)

    def _teach(self, request: SetBool.Request, response: SetBool.Response) -> None:
        self.monitor.teaching = request.data
        response.message = "Teaching: every input is now added to the training data."
        if not request.data:
            count = self.monitor.save_taught(self._path)
            response.message = f"Added {count} points to {self._path}."


def main() -> None:
    run(DistanceGateNode)


if __name__ == "__main__":
    main()
