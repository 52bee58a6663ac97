"""A planner that picks through `~/propose`, with the project's own hand and camera."""

from pathlib import Path

import numpy as np

from localfit_ros import msg
from localfit_ros.arrays import Floats
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import SCHEMA, SUPPORT
from localfit_ros.nodes.clouds import to_cloud
from localfit_ros.nodes.messages import from_pose
from localfit_ros.srv import ProposeGrasps, RecordGrasp


class Picker:
    """Starts a grasp_memory node of this name, on a new store, and consults it."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._graph, self._name = graph, name
        self.store: Path = graph.folder / f"{name}.db"
        GraspStore(self.store, SCHEMA).close()
        graph.start("grasp_memory", f"__node:={name}", store=self.store)

    def propose(self, points: Floats) -> ProposeGrasps.Response:
        """For an object on the table."""
        cloud, service = to_cloud(points, "table"), f"{self._name}/propose"
        return self._graph.call_or_raise(ProposeGrasps, service, cloud=cloud, support=SUPPORT)

    def record(self, grasp: msg.ProposedGrasp, held: bool, label: str) -> None:
        """Store how a proposal went."""
        fields = {"proposal_id": grasp.proposal_id, "held": held, "object_label": label}
        self._graph.call_or_raise(RecordGrasp, f"{self._name}/record", **fields)


def tip_frame(grasp: msg.ProposedGrasp) -> Floats:
    """The closing, sideways and approach directions, and the middle of the fingertips."""
    return np.asarray(SCHEMA.tip_frames(np.array([from_pose(grasp.pose.pose)]))[0])
