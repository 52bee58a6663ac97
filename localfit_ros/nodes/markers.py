"""RViz markers for recalled and proposed grasps, coloured from red to green by hold probability."""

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
    """Return an arrow along each grasp's approach, labelled with its hold probability."""
    markers = []
    arrow = _points(np.outer((-_ARROW_LENGTH, 0), np.eye(3)[AXES.index(approach_axis)]))
    for rank, grasp in enumerate(grasps):
        pose, scale = to_pose(grasp.pose), Vector3(x=0.006, y=0.015)
        shape = Marker(ns="approach", type=Marker.ARROW, pose=pose, points=arrow, scale=scale)
        markers += _labelled(shape, rank, grasp.hold_probability, pose)
    return _replacing(markers, frame)


def proposal_markers(found: Proposals, frame: str) -> MarkerArray:
    """Return the object's points, and a fork for each grasp that is as open as the hand will be."""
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
    """Return a grasp's marker and a label with its probability, both numbered and coloured."""
    label = Marker(ns="chance", type=Marker.TEXT_VIEW_FACING, pose=place, scale=Vector3(z=0.02))
    label.text, label.id, shape.id = f"{probability:.0%}", rank, rank
    label.color = shape.color = ColorRGBA(r=1 - probability, g=probability, b=0.1, a=1.0)
    return [shape, label]


def _replacing(markers: list[Marker], frame: str) -> MarkerArray:
    """Return a message that clears earlier markers, and then draws these if they have a frame."""
    for marker in markers:
        marker.header = Header(frame_id=frame)
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *(markers if frame else ())])


def _points(points: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
