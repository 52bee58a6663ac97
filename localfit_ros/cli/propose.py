"""`localfit grasps propose`: ranked grasps for clouds in files."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.output import print_csv, say

_FIELDS = "opening", "pre_opening", "hold_probability", "holds", "source"


def propose(
    clouds: Annotated[
        list[Path], Argument(help="PLY, PCD or NPY files of one object each, in metres, with z up.")
    ],
    store: options.Store,
    support_height: options.SupportHeight = None,
    max_angle: Annotated[
        float, Option(help="The widest approach, in radians from straight down.")
    ] = round(math.pi / 2, 4),
    max_grasps: Annotated[int, Option(help="For each cloud.")] = 10,
) -> None:
    """Print grasps as CSV, best first for each cloud. Poses place the hand's link."""
    from localfit_ros.grasp.exchange.clouds import level_support, naming, read_cloud
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.grasp.shapes.propose import ProposeOptions, propose
    from localfit_ros.learn.rotations import POSE_COLUMNS

    asked = ProposeOptions(
        level_support(support_height), max_angle=max_angle, max_grasps=max_grasps
    )
    rows = []
    with GraspMemory(store) as memory:
        shapes = memory.shapes()
        for path in clouds:
            points = read_cloud(path)
            with naming(path):
                found = propose(shapes, points, asked)
            if remark := found.remark():
                say(f"{path}: {remark}")
            for one in found.grasps:
                # Few enough digits for a spreadsheet to keep, so that `import` knows a row again.
                numbers = *one.pose, one.opening, one.pre_opening, one.hold_probability
                rows.append((path, *(round(float(n), 6) for n in numbers), one.holds, one.source))
    names = "cloud", *POSE_COLUMNS, *_FIELDS
    print_csv({name: [row[place] for row in rows] for place, name in enumerate(names)})
