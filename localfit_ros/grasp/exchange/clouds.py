"""Point clouds in files, and tables whose rows name them."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.cloud import MAX_POINTS
from localfit_ros.grasp.shapes.features import FEATURES
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.logs import Table

CLOUD_COLUMN = "cloud"

_LARGEST_FILE = 100 * MAX_POINTS  # Bytes.
_MOST_EMPTY_HOLDS = 0.25


def read_cloud(path: Path) -> Floats:
    """The (n, 3) points of a PLY, PCD or NPY file."""
    reader = {".ply": _ply, ".pcd": _pcd, ".npy": _npy}.get(path.suffix.lower())
    if reader is None:
        raise FileError(f"{path} is not a point cloud: give a .ply, .pcd or .npy file.")
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"It is too large for the limit of {MAX_POINTS} points: crop it.")
        return reader(path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except Exception as error:  # Damage surfaces as the error of whichever decoder meets it.
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise FileError(f"{path} is damaged, or has no x, y and z ({cause}).") from error


def _ply(path: Path) -> Floats:
    from trimesh.exchange.ply import load_ply  # Slow to import.

    # PCL declares faces with no properties, which trimesh cannot read.
    data = re.sub(rb"element face 0\r?\n(?=element|end_header)", b"", path.read_bytes(), count=1)
    loaded = load_ply(io.BytesIO(data), skip_materials=True)
    points = np.asarray(loaded.get("vertices", np.empty((0, 3))))
    return _whole(points, loaded["metadata"]["_ply_raw"]["vertex"]["length"])


def _pcd(path: Path) -> Floats:
    from pypcd4 import PointCloud  # Slow to import.

    if b"\nDATA ascii" in (data := path.read_bytes()):
        data = b"\n".join(map(bytes.strip, data.splitlines()))  # pypcd4 counts every space.
    cloud = PointCloud.from_fileobj(io.BytesIO(data))
    points = np.column_stack([cloud.pc_data[axis].ravel() for axis in "xyz"])
    return _whole(points, cloud.metadata.points)


def _whole(points: Floats, declared: int) -> Floats:
    if len(points) < declared:
        raise ValueError(f"it has {len(points)} of its {declared} points")
    return points


def _npy(path: Path) -> Floats:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.names:
        return np.column_stack([array[axis].ravel() for axis in "xyz"])
    if array.size and (array.ndim < 2 or not 3 <= array.shape[-1] <= 10):
        raise InputError(f"Its shape is {array.shape}; the last axis must start with x, y and z.")
    return np.asarray(array[..., :3].reshape(-1, 3), dtype=np.result_type(array, np.float32))


def level_support(height: float | None) -> tuple[float, ...] | None:
    """The plane at this z."""
    return None if height is None else (0.0, 0.0, 1.0, -height)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file a refusal is of."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


class CloudRows(NamedTuple):
    """A table's grasps, measured on their clouds."""

    values: Floats
    views: list[bytes]
    digests: list[str]  # Of each row's points, so that a row is known whatever its file is called.


def measure_rows(
    table: Table, geometry: Floats, held: Flags, usable: Flags, schema: Schema, height: float | None
) -> CloudRows:
    """`geometry` has each row's opening and pose, in its cloud's frame."""
    found = CloudRows(
        np.full((len(table), len(schema.columns)), np.nan), [b""] * len(table), [""] * len(table)
    )
    files: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(table.text(CLOUD_COLUMN)):
        if usable[row]:
            files[name.replace("\\", "/")].append(row)
    for name, rows in files.items():
        points = read_cloud(path := Path(table.source).parent / name)
        with naming(path):
            scene = Scene(schema, points, level_support(height))
        found.values[rows] = scene.values(
            scene.at_link_poses(geometry[rows, 1:], geometry[rows, 0])
        )
        digest = hashlib.sha256(points.astype("<f4").tobytes()).hexdigest()
        for row in rows:
            found.views[row], found.digests[row] = scene.view, digest
    gaps = found.values[:, len(schema.object_features) + FEATURES.index("gap")]
    if (empty := usable & held & ~(gaps > 0)).sum() > _MOST_EMPTY_HOLDS * (usable & held).sum():
        raise InputError(
            f"{empty.sum()} grasps that held have nothing between the fingers, the first on line "
            f"{table.line(int(empty.argmax()))} of {table.source}. A pose must place the hand's "
            "link, in metres, in its cloud's frame."
        )
    return found
