"""RViz markers for recalled and proposed grasps."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from localfit_ros.arrays import Floats
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.query.recall import RecalledGrasp
from localfit_ros.grasp.shapes.propose import Proposals
from localfit_ros.grasp.shapes.view import unpack_view
from localfit_ros.nodes.messages import to_pose

_ARROW_LENGTH, _WRIST_LENGTH = 0.08, 0.04
_MOST_POINTS = 500


def recall_markers(grasps: Sequence[RecalledGrasp], frame: str, approach_axis: str) -> MarkerArray:
    """For each grasp, an arrow along its approach and its hold probability, from red to green."""
    markers = [Marker(action=Marker.DELETEALL)]
    x, y, z = (-_ARROW_LENGTH * np.eye(3)[AXES.index(approach_axis)]).tolist()
    for rank, grasp in enumerate(grasps if frame else ()):
        chance = grasp.hold_probability
        shared = {
            "header": Header(frame_id=frame),
            "id": rank,
            "pose": to_pose(grasp.pose),
            "color": _colour(chance),
        }
        arrow = [Point(x=x, y=y, z=z), Point()]
        markers += [
            Marker(
                ns="approach",
                type=Marker.ARROW,
                points=arrow,
                scale=Vector3(x=0.006, y=0.015),
                **shared,
            ),
            Marker(
                ns="chance",
                type=Marker.TEXT_VIEW_FACING,
                text=f"{chance:.0%}",
                scale=Vector3(z=0.02),
                **shared,
            ),
        ]
    return MarkerArray(markers=markers)


def proposal_markers(found: Proposals, frame: str) -> MarkerArray:
    """The cloud, and each grasp as a fork that is as open as the hand comes in."""
    markers, scene = [Marker(action=Marker.DELETEALL)], found.scene
    if not frame:
        return MarkerArray(markers=markers)
    header, white = Header(frame_id=frame), ColorRGBA(r=0.9, g=0.9, b=0.9, a=1.0)
    points = _points(scene.cloud.frame.outward(unpack_view(scene.view, _MOST_POINTS)))
    size = Vector3(x=0.003, y=0.003)
    markers.append(
        Marker(
            header=header, ns="cloud", type=Marker.POINTS, points=points, scale=size, color=white
        )
    )
    for rank, grasp in enumerate(found.grasps):
        ((closing, _, approach, tips),) = scene.schema.tip_frames(grasp.pose[None])
        palm, side = tips - scene.jaws.length * approach, grasp.pre_opening / 2 * closing
        wrist = palm - _WRIST_LENGTH * approach
        strokes = [
            tips - side,
            palm - side,
            tips + side,
            palm + side,
            palm - side,
            palm + side,
            palm,
            wrist,
        ]
        shared = {"header": header, "id": rank, "color": _colour(grasp.hold_probability)}
        width = Vector3(x=0.002 if rank else 0.005)
        fork = Marker(
            ns="hand",
            type=Marker.LINE_LIST,
            points=_points(np.array(strokes)),
            scale=width,
            **shared,
        )
        text = f"{grasp.hold_probability:.0%}"
        label = Marker(
            ns="chance", type=Marker.TEXT_VIEW_FACING, text=text, scale=Vector3(z=0.02), **shared
        )
        (label.pose.position,) = _points(wrist[None])
        markers += [fork, label]
    return MarkerArray(markers=markers)


def _colour(chance: float) -> ColorRGBA:
    return ColorRGBA(r=1 - chance, g=chance, b=0.1, a=1.0)


def _points(points: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
