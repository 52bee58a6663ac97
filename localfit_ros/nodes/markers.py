"""RViz markers for grasps, coloured from red to green by their predicted success probability."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from localfit_ros.arrays import Floats
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.query.recall import RecalledGrasp
from localfit_ros.grasp.shapes.propose import Proposals
from localfit_ros.grasp.shapes.view import unpack_view
from localfit_ros.nodes.messages import to_pose

_ARROW_LENGTH = 0.08  # Metres. A hand's wrist is drawn half as long.


def recall_markers(grasps: Sequence[RecalledGrasp], frame: str, approach_axis: str) -> MarkerArray:
    """Return an RViz arrow along each grasp's approach, labelled with its success probability.

    Args:
        grasps: The stored grasps that were recalled for an object.
        frame: The TF frame of the grasps' poses.
        approach_axis: The axis of the gripper's link that points at the object: "x", "y" or "z".
    """
    markers = []
    arrow = _points(np.outer((-_ARROW_LENGTH, 0), np.eye(3)[AXES.index(approach_axis)]))
    for rank, grasp in enumerate(grasps):
        pose, scale = to_pose(grasp.pose), Vector3(x=0.006, y=0.015)
        shape = Marker(ns="approach", type=Marker.ARROW, pose=pose, points=arrow, scale=scale)
        markers += _labelled(shape, rank, grasp.hold_probability, pose)
    return _replacing(markers, frame)


def proposal_markers(found: Proposals, frame: str) -> MarkerArray:
    """Return RViz markers for an object's point cloud and the grasps proposed for the object.

    Each grasp in `found` is drawn as a line sketch of the gripper at its pre-grasp opening, and is
    labelled with its success probability. `frame` is the cloud's TF frame.
    """
    scene, white = found.scene, ColorRGBA(r=0.9, g=0.9, b=0.9, a=1.0)
    points = _points(scene.cloud.frame.outward(unpack_view(scene.view)[::2]))
    size = Vector3(x=0.003, y=0.003)
    markers = [Marker(ns="cloud", type=Marker.POINTS, points=points, scale=size, color=white)]
    for rank, grasp in enumerate(found):
        ((closing, _, approach, tips),) = scene.schema.tip_frames(grasp.pose[None])
        palm, side = tips - scene.jaws.length * approach, grasp.pre_opening / 2 * closing
        fingers = tips - side, palm - side, tips + side, palm + side
        wrist = palm - _ARROW_LENGTH / 2 * approach
        lines = _points(np.array([*fingers, palm - side, palm + side, palm, wrist]))
        width = Vector3(x=0.002 if rank else 0.005)
        shape = Marker(ns="hand", type=Marker.LINE_LIST, points=lines, scale=width)
        markers += _labelled(shape, rank, grasp.hold_probability, Pose(position=lines[-1]))
    return _replacing(markers, frame)


def _labelled(shape: Marker, rank: int, probability: float, place: Pose) -> list[Marker]:
    """Return a grasp's marker `shape`, and a text marker at `place` with its success probability.

    Both markers get the id `rank`, and a colour from red for probability 0 to green for 1.
    """
    label = Marker(ns="chance", type=Marker.TEXT_VIEW_FACING, pose=place, scale=Vector3(z=0.02))
    label.text, label.id, shape.id = f"{probability:.0%}", rank, rank
    label.color = shape.color = ColorRGBA(r=1 - probability, g=probability, b=0.1, a=1.0)
    return [shape, label]


def _replacing(markers: list[Marker], frame: str) -> MarkerArray:
    """Return a MarkerArray that deletes all earlier markers, and draws `markers` in `frame`.

    If `frame` is empty, the array only deletes the earlier markers.
    """
    for marker in markers:
        marker.header = Header(frame_id=frame)
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *(markers if frame else ())])


def _points(points: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
