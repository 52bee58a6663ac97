"""The options of every command that reads joint logs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

from typer import Option

from localfit_ros.cli import options
from localfit_ros.errors import InputError

if TYPE_CHECKING:
    from localfit_ros.logs import LogReader

Topic = Annotated[Optional[str], Option(help="The topic to read, if a bag has several.")]
Columns = Annotated[
    str,
    Option(
        "--layout",
        help="A CSV log's own columns: time=T,position=Q{},velocity=DQ{},effort=TAU{}.",
        show_default=False,
    ),
]
TimeUnit = Annotated[
    str, Option(help="The unit of a CSV log's time: s, ms, us or ns.", show_default=False)
]
Degrees = Annotated[
    Optional[bool],
    Option("--degrees/--radians", help="The unit of a CSV log's angles.", show_default=False),
]
LoggedJoints = Annotated[
    str,
    Option(
        help="The log's joints, if it numbers them or has several arms: A,B.", show_default=False
    ),
]


def reader_for(
    logs: Sequence[Path],
    topic: str | None,
    joints: str,
    columns: str,
    time_unit: str,
    degrees: bool | None,
) -> "LogReader":
    """Return the log reader that these command-line options describe."""
    from localfit_ros.logs import Layout, LogReader, is_bag

    layout = Layout(columns, time_unit.strip().lower(), degrees, options.names(joints))
    if layout.options() and all(map(is_bag, logs)):
        raise InputError("--layout, --time-unit and --degrees are for CSV logs, and none is given.")
    return LogReader(topic, layout)
