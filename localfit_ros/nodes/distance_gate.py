"""The distance_gate node: how far the arm is, or would be, from known ground."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from localfit_ros import msg
from localfit_ros.errors import InputError
from localfit_ros.gate.format import load_gate
from localfit_ros.gate.model import Gate, Verdict
from localfit_ros.gate.monitor import SILENCE, Monitor
from localfit_ros.gate.route import check_poses, check_trajectory, check_vectors
from localfit_ros.gate.space import JOINTS, POSE, VECTOR
from localfit_ros.learn.neighbours.index import NeighbourIndex
from localfit_ros.named import listed
from localfit_ros.nodes import messages, parameters
from localfit_ros.nodes.base.node import OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.base.watchdog import Watchdog
from localfit_ros.srv import CheckFamiliarity


class DistanceGateNode(LocalfitNode):
    """Listens to the one input that its model was fitted on. Silence is unfamiliar."""

    monitor: Monitor

    def __init__(self) -> None:
        super().__init__("distance_gate", parameters.DISTANCE_GATE)
        self._publisher = self.advertise(msg.Familiarity, "~/familiarity", 10)
        self._message, self._verdict = msg.Familiarity(), SILENCE
        self._frame = self.values["frame"]
        self._path = Path(self.values["model"]).expanduser()

    def start(self) -> None:
        super().start()
        if self.fault:
            self.every(self.values["timeout"], lambda: self._publish(SILENCE))
        self.serve(CheckFamiliarity, "~/check", self._check, long=True)
        self.serve(SetBool, "~/teach", self._teach)

    def load(self) -> None:
        if not self.values["model"]:
            raise InputError("Set the parameter model to a file from `localfit fit gate`.")
        faiss.omp_set_num_threads(1)
        gate = load_gate(self._path)
        gate.check(np.full((1, len(gate.space.names)), 0.5))  # Compiles before the first input.
        self.monitor = Monitor(gate, timeout=self.values["timeout"])
        self._fitted_limit, self._checked_against = gate.limit, NeighbourIndex(gate.known.points)
        self.apply(self.values)
        kind, topic, callback = {
            JOINTS: (JointState, "joint_states", self._on_state),
            POSE: (PoseStamped, "~/pose", self._on_pose),
            VECTOR: (msg.NamedVector, "~/vector", self._on_vector),
        }[gate.space.kind]
        self._watchdog = Watchdog(self, topic, self.values["timeout"], self._on_silence)
        self.listen(kind, topic, callback)
        self.get_logger().info(
            f"Watching {listed(gate.space.names)}; the limit is {gate.limit:.3g} {gate.space.unit}."
        )

    def apply(self, values: dict[str, Any]) -> None:
        self.monitor.hysteresis = values["hysteresis"]
        self.monitor.gate.limit = self._message.limit = values["limit"] or self._fitted_limit

    def health(self) -> Health:
        verdict, gate = self._verdict, self.monitor.gate
        details = verdict._asdict() | {"limit": gate.limit, "known points": len(gate.known)}
        if complaint := self._watchdog.complaint(self.monitor.latest):
            return WARN, f"{complaint} That counts as unfamiliar.", details
        if verdict.distance == np.inf:
            return WARN, f"Unfamiliar: {verdict.blame} is missing, stale or unusable.", details
        if not verdict.familiar:
            return WARN, "Off known ground.", details
        return OK, "Teaching." if self.monitor.teaching else "On known ground.", details

    def finish(self) -> None:
        self._publish(SILENCE)
        if not self.fault:
            self.monitor.save_taught(self._path)

    def _on_state(self, state: Any) -> None:
        motion = state.name, state.position, state.velocity
        if verdict := self.monitor.see_joints(messages.stamp_of(state), *motion):
            self._answer(verdict, state.header.stamp)

    def _on_pose(self, pose: Any) -> None:
        self._frame = self._frame or pose.header.frame_id
        if pose.header.frame_id == self._frame:
            verdict = self.monitor.see(messages.stamp_of(pose), messages.from_pose(pose.pose))
        else:
            verdict = self.monitor.see(messages.stamp_of(pose), ())._replace(blame="frame_id")
        self._answer(verdict, pose.header.stamp)

    def _on_vector(self, sample: Any) -> None:
        named = sample.features
        verdict = self.monitor.see_named(messages.stamp_of(sample), named.names, named.values)
        self._answer(verdict, sample.header.stamp)

    def _answer(self, verdict: Verdict, stamp: Any) -> None:
        self._watchdog.feed(self.monitor.latest)
        self._publish(verdict, stamp)

    def _on_silence(self) -> None:
        self._publish(self.monitor.expire())

    def _publish(self, verdict: Verdict, stamp: Any = None) -> None:
        message, self._verdict = self._message, verdict
        message.header.stamp = stamp or self.get_clock().now().to_msg()
        message.distance, message.familiar, message.trust, message.blame = verdict
        self._publisher.publish(message)

    def _check(self, request: Any, response: Any) -> None:
        gate, complete = self._own_gate(), True
        if sum(map(bool, (request.vectors, request.poses, request.trajectory.points))) != 1:
            raise InputError("Fill exactly one of vectors, poses and trajectory.")
        if request.vectors:
            named = [messages.from_features(vector, "input") for vector in request.vectors]
            verdicts = check_vectors(gate, named)
        elif request.poses:
            verdicts = check_poses(gate, [messages.from_pose(pose) for pose in request.poses])
        else:
            start = self.monitor.arm_state()
            verdicts = check_trajectory(gate, messages.from_trajectory(request.trajectory), start)
            if not (complete := start is not None):
                response.status.message = (
                    f"No current pose has come on {self.resolve_topic_name('joint_states')}, so "
                    "the way to the first point could not be checked, and counts as unfamiliar."
                )
        response.results = [msg.Familiarity(limit=gate.limit, **one._asdict()) for one in verdicts]
        response.familiar = complete and all(verdict.familiar for verdict in verdicts)

    def _own_gate(self) -> Gate:
        """The gate on an index of this thread's own, as teaching adds to the stream's."""
        faiss.omp_set_num_threads(1)
        gate = self.monitor.gate
        if len(self._checked_against) != len(gate.known):
            self._checked_against = NeighbourIndex(gate.known.points)
        return replace(gate, known=self._checked_against)

    def _teach(self, request: Any, response: Any) -> None:
        self.monitor.teaching = request.data
        response.message = "Teaching: what the gate sees becomes familiar."
        if not request.data:
            response.message = (
                f"Added {self.monitor.save_taught(self._path)} points to {self._path}."
            )


def main() -> None:
    run(DistanceGateNode)


if __name__ == "__main__":
    main()
