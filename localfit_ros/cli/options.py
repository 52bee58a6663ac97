"""Options that several commands share."""

from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

from typer import Argument, Option

from localfit_ros.errors import InputError

if TYPE_CHECKING:
    from localfit_ros.grasp.exchange.tables import ColumnRoles

Model = Annotated[Path, Argument(help="A friction model, a gate or a grasp store.")]
Logs = Annotated[list[Path], Argument(help="Bags or CSV files.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Store = Annotated[Path, Option(help="The grasp store.")]
Joints = Annotated[str, Option(help="Only these joints: A,B.", show_default=False)]

Urdf = Annotated[
    Optional[Path],
    Option(help="The arm's URDF or xacro file. By default, a bag's /robot_description."),
]
EffortIsResidual = Annotated[
    bool, Option("--effort-is-residual", help="Gravity and inertia are already out of effort.")
]
TorqueConstants = Annotated[
    str,
    Option(help="N m for each ampere: A=K1,B=K2, or K1,K2 in the URDF's order, or one for all."),
]

Outcome = Annotated[Optional[str], Option(help="The column that says whether a grasp held.")]
Failure = Annotated[bool, Option("--failure", help="The outcome column marks slips.")]
Threshold = Annotated[
    Optional[float], Option(help="For an outcome that is a number: from here up it counts as 1.")
]
ObjectFeatures = Annotated[
    str, Option(help="Numbers that describe the object: A,B.", show_default=False)
]
GraspFeatures = Annotated[
    str, Option(help="Numbers that describe the grasp: C,D.", show_default=False)
]
SupportHeight = Annotated[
    Optional[float],
    Option(help="The z of what the objects rest on. Each cloud's lowest point, unless given."),
]
Group = Annotated[Optional[str], Option(help="The column that names the object, if not `object`.")]


def names(text: str) -> list[str]:
    """Split a comma-separated option, such as `A,B`, into its names."""
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str, option: str) -> list[float]:
    """Split a comma-separated option, such as `1.5,2`, into its numbers."""
    try:
        return [float(number) for number in names(text)]
    except ValueError as error:
        raise InputError(f"{option} is {text!r}; give numbers with commas between them.") from error


def date_in_seconds(text: str, option: str) -> float:
    """Convert an ISO 8601 date or time to seconds since 1970. Without a zone it is in UTC."""
    try:
        when = datetime.fromisoformat(text.strip().replace("Z", "+00:00"))
    except ValueError as error:
        raise InputError(
            f"{option} is {text!r}; give a date such as 2025-01-31, or 2025-01-31T14:30+01:00."
        ) from error
    return when.replace(tzinfo=when.tzinfo or timezone.utc).timestamp()


def constants(text: str) -> list[float] | dict[str, float]:
    """Parse --torque-constants, which is a list such as `1.5,2` or is by joint: `a=1.5,b=2`."""
    from localfit_ros.named import by_name

    joints, _, values = zip(*(part.rpartition("=") for part in names(text) or ["1"]), strict=True)
    parsed = numbers(",".join(values), "--torque-constants")
    return by_name([joint.strip() for joint in joints], parsed, "joint") if any(joints) else parsed


def columns(
    outcome: str | None, failure: bool, object_features: str, grasp_features: str, group: str | None
) -> "ColumnRoles":
    """Return the roles of a grasp table's columns that these command-line options give."""
    from localfit_ros.grasp.exchange.tables import ColumnRoles

    return ColumnRoles(outcome, failure, names(object_features), names(grasp_features), group)
