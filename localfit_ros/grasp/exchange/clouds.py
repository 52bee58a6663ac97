"""Reads point cloud files, and computes grasp features for table rows that refer to such files."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from localfit_ros.arrays import Flags, Floats
from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.exchange.constants import MAX_EMPTY_HOLDS
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.cloud import MAX_POINTS
from localfit_ros.grasp.shapes.features import FEATURES
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.logs import Table

CLOUD_COLUMN = "cloud"

_LARGEST_FILE = 100 * MAX_POINTS  # Bytes.


def read_cloud(path: Path) -> Floats:
    """Return the points of a PLY, PCD or NPY file, with shape (n, 3).

    Raises:
        FileError: The file is missing, too large, damaged or of another kind.
    """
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
    except Exception as error:  # Each library raises its own errors for a damaged file.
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
        data = b"\n".join(map(bytes.strip, data.splitlines()))  # pypcd4 trips on extra spaces.
    cloud = PointCloud.from_fileobj(io.BytesIO(data))
    points = np.column_stack([cloud.pc_data[axis].ravel() for axis in "xyz"])
    return _whole(points, cloud.metadata.points)


def _whole(points: Floats, declared: int) -> Floats:
    """Return `points`, or raise ValueError if there are fewer than the file's header `declared`."""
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
    """Return the horizontal plane z = `height`, in metres, or None if `height` is None.

    The plane is given as the coefficients (a, b, c, d) of a x + b y + c z + d = 0.
    """
    return None if height is None else (0.0, 0.0, 1.0, -height)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Return a context that puts a file's name in front of any InputError that is raised in it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def measure_rows(
    table: Table, geometry: Floats, held: Flags, usable: Flags, schema: Schema, height: float | None
) -> tuple[Floats, list[bytes], list[str]]:
    """Load the point cloud file that each table row names, and compute the row's grasp features.

    Args:
        table: A table of n grasp attempts, with file names in the column `cloud`.
        geometry: Each row's finger opening and pose in its cloud's frame, with shape (n, 8).
        held: Which grasps succeeded, with shape (n,).
        usable: Which rows to process, with shape (n,).
        schema: The schema of a store that takes point clouds.
        height: The z of the table top in metres, or None for each cloud's lowest points.

    Returns:
        Three items, each with an entry for every row. The first has the features, opening and pose,
        with shape (n, len(schema.columns)). The second has the point cloud, packed as bytes. The
        third has a hash of the points, which identifies the cloud whatever its file is called.
    """
    values = np.full((len(table), len(schema.columns)), np.nan)
    views, digests = [b""] * len(table), [""] * len(table)
    names = np.array([name.replace("\\", "/") for name in table.text(CLOUD_COLUMN)])
    for name in dict.fromkeys(names[usable].tolist()):
        rows = np.flatnonzero(usable & (names == name))
        points = read_cloud(path := Path(table.source).parent / name)
        with naming(path):
            scene = Scene(schema, points, level_support(height))
        values[rows] = scene.values(scene.at_link_poses(geometry[rows, 1:], geometry[rows, 0]))
        digest = hashlib.sha256(points.astype("<f4").tobytes()).hexdigest()
        for row in rows:
            views[row], digests[row] = scene.view, digest
    gaps = values[:, len(schema.object_features) + FEATURES.index("gap")]
    if (empty := usable & held & ~(gaps > 0)).sum() > MAX_EMPTY_HOLDS * (usable & held).sum():
        raise InputError(
            f"{empty.sum()} grasps that held have nothing between the fingers, the first on line "
            f"{table.line(int(empty.argmax()))} of {table.source}. A pose must place the hand's "
            "link, in metres, in its cloud's frame."
        )
    return values, views, digests
