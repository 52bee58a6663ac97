"""Two ways in which the demo and the simulation choose a grasp.

One asks the grasp_memory node. The other is a baseline that grasps the bounding box's centre.
"""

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
    """Starts a grasp_memory node called `name` with no stored attempts, and calls its services."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._call, self._name = graph.call_or_raise, name
        self._store = graph.folder / f"{name}.db"
        GraspStore(self._store, SCHEMA).close()
        graph.start("grasp_memory", f"__node:={name}", store=self._store)

    def propose(self, points: Floats) -> list[msg.ProposedGrasp]:
        """Ask the grasp_memory node for grasps on an object, and return them best first.

        `points` is the object's point cloud, with shape (n, 3), in metres in the table's frame.
        """
        cloud, service = to_cloud(points, "table"), f"{self._name}/propose"
        return list(self._call(ProposeGrasps, service, cloud=cloud, support=SUPPORT).grasps)

    def record(self, grasp: msg.ProposedGrasp, held: bool, label: str) -> None:
        """Tell grasp_memory whether a proposed grasp succeeded. `label` names the object."""
        fields = {"proposal_id": grasp.proposal_id, "held": held, "object_label": label}
        self._call(RecordGrasp, f"{self._name}/record", **fields)

    def outcomes(self) -> Outcomes:
        """Read every recorded grasp attempt from the grasp_memory node's database."""
        with GraspStore(self._store) as store:
            return store.read()[0]


def tip_frame(grasp: msg.ProposedGrasp) -> Floats:
    """Return the gripper's axes and fingertip position for a proposed grasp, with shape (4, 3).

    The first three rows are the unit vectors of the closing, sideways and approach directions. The
    last row is the point midway between the fingertips, in metres.
    """
    return np.asarray(SCHEMA.tip_frames(np.array([from_pose(grasp.pose.pose)]))[0])


def box_centre(scene: Scene) -> tuple[Floats, float]:
    """Return the baseline grasp: from above, at the centre of the object's upright bounding box.

    The box is the smallest around the point cloud in `scene`, and the fingers close across its
    shorter horizontal side.

    Returns:
        The gripper's pose and its full opening in metres. The pose has shape (4, 3), and its rows
        are the closing, sideways and approach directions and the point between the fingertips.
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
