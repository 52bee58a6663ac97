"""RViz markers for recalled grasps."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from localfit_ros.grasp.query.recall import RecalledGrasp
from localfit_ros.grasp.schema import AXES
from localfit_ros.nodes.messages import to_pose

_ARROW_LENGTH = 0.08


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
            "color": ColorRGBA(r=1 - chance, g=chance, b=0.1, a=1.0),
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
