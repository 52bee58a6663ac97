"""The planners of the demo and the simulation: a client of grasp_memory, and its baseline."""

import numpy as np

from localfit_ros import msg
from localfit_ros.arrays import Floats
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.grasp.store import GraspStore
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import SCHEMA, SUPPORT
from localfit_ros.nodes.clouds import to_cloud
from localfit_ros.nodes.messages import from_pose
from localfit_ros.srv import ProposeGrasps, RecordGrasp

_ROOM = 0.004  # Metres to leave between the object and the palm.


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


def box_centre(scene: Scene) -> tuple[Floats, float]:
    """Return a grasp from above, across the middle of the smallest upright box around the object.

    Returns:
        The fingertips' frame, (4, 3), as `picking.tip_frame` gives it, and the opening in metres.
    """
    points, jaws = scene.cloud.frame.outward(scene.cloud.points), scene.jaws
    turns = np.exp(1j * np.radians(np.arange(180)))
    flat = np.outer(points[:, 0] + 1j * points[:, 1], turns.conj())
    width, length = np.ptp(flat.real, axis=0), np.ptp(flat.imag, axis=0)
    best = np.where(width <= length, width * length, np.inf).argmin()
    closing, own = turns[best], flat[:, best]
    middle = closing * (own.real.min() + width[best] / 2 + 1j * (own.imag.min() + length[best] / 2))
    height = max(points[:, 2].max() - jaws.length + _ROOM, _ROOM / 2)
    flat = np.array([closing, -1j * closing, 0, middle])
    return np.column_stack([flat.real, flat.imag, (0, 0, -1, height)]), jaws.max_opening
