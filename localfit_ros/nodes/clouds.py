"""Converts between PointCloud2 messages and arrays of points."""

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.grasp.hand import AXES
from localfit_ros.grasp.shapes.cloud import check_count

_FLOATS = {PointField.FLOAT32: "f4", PointField.FLOAT64: "f8"}


def from_cloud(message: PointCloud2, what: str) -> Floats:
    """Return a cloud's x, y and z, with shape (n, 3). `what` names the cloud in any error."""
    check_count(count := message.width * message.height, what)
    if not count:
        return np.empty((0, 3))
    fields = {field.name: field for field in message.fields if field.datatype in _FLOATS}
    if not fields.keys() >= set(AXES):
        raise InputError(f"The {what} needs the fields x, y and z, as floats in metres.")
    order, columns = ">" if message.is_bigendian else "<", []
    layout = (message.height, message.width), (message.row_step, message.point_step)
    try:
        if message.point_step < 12 or (
            message.height > 1 and message.row_step < message.width * 12
        ):
            raise ValueError("the steps are too short")
        for field in map(fields.__getitem__, AXES):
            kind = order + _FLOATS[field.datatype]
            columns.append(
                np.ndarray(layout[0], kind, message.data, field.offset, layout[1]).ravel()
            )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {what}'s {len(message.data)} bytes do not fit its width, height and steps."
        ) from error
    return np.column_stack(columns)


def to_cloud(points: Floats, frame: str) -> PointCloud2:
    """Return an unorganised PointCloud2 message for points in metres, with shape (n, 3)."""
    fields = [
        PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
        for place, name in enumerate(AXES)
    ]
    message = PointCloud2(header=Header(frame_id=frame), fields=fields, height=1, width=len(points))
    message.point_step, message.row_step = 12, 12 * len(points)
    message.data.frombytes(points.astype("<f4").tobytes())
    return message
