"""What a grasp store keeps. Every table, column and JSON key is spelled here."""

import json
from collections.abc import Sequence

import numpy as np

from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.tuning import SETTING, Rules, Tuning
from localfit_ros.learn.curve import TuningCurve

VERSION = 1
APPLICATION_ID = int.from_bytes(b"LFGS", "big")
TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE forgotten (id BLOB PRIMARY KEY) WITHOUT ROWID",
    """CREATE TABLE grasps (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id BLOB NOT NULL UNIQUE,
        time REAL NOT NULL,
        object TEXT NOT NULL,
        held INTEGER NOT NULL,
        object_features BLOB NOT NULL,
        grasp_features BLOB NOT NULL,
        geometry BLOB NOT NULL,
        checksum INTEGER NOT NULL
    )""",
)


def pack_schema(schema: Schema) -> str:
    """The entry `schema`, which an export carries too."""
    stored = {
        "object_features": schema.object_features,
        "grasp_features": schema.grasp_features,
        "has_pose": schema.has_pose,
        "gripper": schema.gripper,
        "link": schema.link,
        "approach_axis": schema.approach_axis,
        "half_turn_symmetric": schema.half_turn_symmetric,
        "object_tolerance": schema.object_tolerance,
    }
    return json.dumps(stored)


def unpack_schema(text: str) -> Schema:
    """The inverse of `pack_schema`."""
    stored = json.loads(text)
    return Schema(
        object_features=stored["object_features"],
        grasp_features=stored["grasp_features"],
        has_pose=stored["has_pose"],
        gripper=stored["gripper"],
        link=stored["link"],
        approach_axis=stored["approach_axis"],
        half_turn_symmetric=stored["half_turn_symmetric"],
        object_tolerance=stored["object_tolerance"],
    )


def pack_outcome_column(name: str, failure: bool, threshold: float | None) -> str:
    """The entry `import`: the column that the last import read, and how."""
    stored = {"outcome": name, "failure": failure}
    return json.dumps(stored if threshold is None else stored | {"threshold": threshold})


def unpack_outcome_column(text: str) -> tuple[str, bool, float | None]:
    """The inverse of `pack_outcome_column`."""
    stored = json.loads(text)
    return stored["outcome"], stored["failure"], stored.get("threshold")


def pack_identity(names: Sequence[str]) -> str:
    """The entry `identity`: the columns from which an imported row's id is made."""
    return json.dumps(list(names))


def unpack_identity(text: str) -> list[str]:
    """The inverse of `pack_identity`."""
    return [str(name) for name in json.loads(text)]


def pack_tuning(tuning: Tuning) -> str:
    """The entry `forest`."""
    curve = tuning.curve
    stored = {
        "leaf_size": tuning.rules.leaf_size,
        "curve": {
            "values": curve.values.tolist(),
            "held_out": curve.held_out.tolist(),
            "training": curve.training.tolist(),
            "standard_error": curve.standard_error.tolist(),
        },
        "count": tuning.count,
    }
    return json.dumps(stored)


def unpack_tuning(text: str) -> Tuning:
    """The inverse of `pack_tuning`."""
    stored = json.loads(text)
    curve = stored["curve"]
    return Tuning(
        rules=Rules(leaf_size=max(int(stored["leaf_size"]), 1)),
        curve=TuningCurve(
            setting=SETTING,
            values=np.array(curve["values"], dtype=float),
            held_out=np.array(curve["held_out"], dtype=float),
            training=np.array(curve["training"], dtype=float),
            standard_error=np.array(curve["standard_error"], dtype=float),
        ),
        count=stored["count"],
    )
