"""A client that asks grasp_memory for grasps on point clouds, and records their outcomes."""

import numpy as np

from localfit_ros import msg
from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import SCHEMA, SUPPORT
from localfit_ros.nodes.clouds import to_cloud
from localfit_ros.nodes.messages import from_pose
from localfit_ros.srv import ProposeGrasps, RecordGrasp


class Picker:
    """Starts a grasp_memory node called `name` on an empty store, and calls its services."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._call, self._name = graph.call_or_raise, name
        self._store = graph.folder / f"{name}.db"
        GraspStore(self._store, SCHEMA).close()
        graph.start("grasp_memory", f"__node:={name}", store=self._store)

    def propose(self, points: Floats) -> list[msg.ProposedGrasp]:
        """Return the node's grasps, best first, for an object's points in the table's frame."""
        cloud, service = to_cloud(points, "table"), f"{self._name}/propose"
        return list(self._call(ProposeGrasps, service, cloud=cloud, support=SUPPORT).grasps)

    def record(self, grasp: msg.ProposedGrasp, held: bool, label: str) -> None:
        """Record whether a proposed grasp held, under the name of its object."""
        fields = {"proposal_id": grasp.proposal_id, "held": held, "object_label": label}
        self._call(RecordGrasp, f"{self._name}/record", **fields)

    def outcomes(self) -> Outcomes:
        """Return every attempt that has been recorded."""
        with GraspStore(self._store) as store:
            return store.read()[0]


def tip_frame(grasp: msg.ProposedGrasp) -> Floats:
    """Return a grasp's closing, sideways and approach axes and fingertip centre, as four rows."""
    return np.asarray(SCHEMA.tip_frames(np.array([from_pose(grasp.pose.pose)]))[0])
