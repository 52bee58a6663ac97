"""The command `localfit grasps propose`, which ranks grasps for point clouds in files."""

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
        float, Option(help="The largest angle of approach, in radians from straight down.")
    ] = round(math.pi / 2, 4),
    max_grasps: Annotated[int, Option(help="The most grasps to print for each cloud.")] = 10,
) -> None:
    """Print grasps for point clouds as CSV, best first. Each pose is that of the hand's link."""
    from localfit_ros.grasp.exchange.clouds import naming, read_cloud
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.learn.rotations import POSE_COLUMNS

    rows = []
    with GraspMemory(store) as memory:
        for path in clouds:
            points = read_cloud(path)
            with naming(path):
                found = memory.propose(
                    points,
                    support_height=support_height,
                    max_approach_angle=max_angle,
                    max_grasps=max_grasps,
                    recordable=False,
                )
            if remark := found.remark():
                say(f"{path}: {remark}")
            for one in found:
                # A spreadsheet keeps this many digits, so `import` will recognise the row.
                numbers = *one.pose, one.opening, one.pre_opening, one.hold_probability
                rows.append((path, *(round(float(n), 6) for n in numbers), one.holds, one.source))
    names = "cloud", *POSE_COLUMNS, *_FIELDS
    print_csv({name: [row[place] for row in rows] for place, name in enumerate(names)})
