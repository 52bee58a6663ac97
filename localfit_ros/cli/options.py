"""Options that several commands share, alone or in groups."""

from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Optional

from typer import Argument, Option

from localfit_ros.errors import InputError
from localfit_ros.named import name_list

if TYPE_CHECKING:
    from localfit_ros.grasp.exchange.tables import ColumnRoles
    from localfit_ros.logs import LogReader

# An option whose default is empty, so that the help has no default to show.
Optionally = partial(Option, show_default=False)

Model = Annotated[Path, Argument(help="A friction model, a gate or a grasp store.")]
Logs = Annotated[list[Path], Argument(help="Bags or CSV files.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Store = Annotated[Path, Option(help="The grasp store.")]
Joints = Annotated[str, Optionally(help="Move only these joints: A,B.")]

Urdf = Annotated[
    Optional[Path],
    Option(help="The arm's URDF or xacro file. By default, a bag's /robot_description."),
]
EffortIsResidual = Annotated[
    bool, Option("--effort-is-residual", help="The logged effort excludes gravity and inertia.")
]
TorqueConstants = Annotated[
    str,
    Option(
        help="N m per ampere: JOINT=K,JOINT=K, a list in the URDF's order, or one for all joints."
    ),
]

ObjectFeatures = Annotated[str, Optionally(help="The names of the object's features: A,B.")]
GraspFeatures = Annotated[str, Optionally(help="The names of the grasp's features: C,D.")]
Group = Annotated[Optional[str], Option(help="The column that names the object, if not `object`.")]
SupportHeight = Annotated[
    Optional[float],
    Option(help="The z coordinate of the table top. By default, each cloud's lowest point."),
]


class LogOptions(NamedTuple):
    """The command-line options that say how to read bags and CSV joint logs.

    The decorator `with_groups` turns each field into an option of a command.
    """

    topic: Annotated[Optional[str], Option(help="The topic to read, if a bag has several.")] = None
    joints: Annotated[
        str, Optionally(help="The joints to use, or the names of a log's numbered joints: A,B.")
    ] = ""
    layout: Annotated[
        str, Optionally(help="A CSV log's column names: time=T,position=Q{},effort=TAU{}.")
    ] = ""
    time_unit: Annotated[str, Optionally(help="A CSV log's unit of time: s, ms, us or ns.")] = ""
    degrees: Annotated[
        Optional[bool], Optionally("--degrees/--radians", help="A CSV log's angles are in degrees.")
    ] = None

    def reader(self, logs: Sequence[Path]) -> "LogReader":
        """Return a LogReader that is configured with these command-line options.

        Raises:
            InputError: An option that is only for CSV files was given, but `logs` has no CSV file.
        """
        from localfit_ros.logs import Layout, LogReader, is_bag

        unit = self.time_unit.strip().lower()
        layout = Layout(self.layout, unit, self.degrees, name_list(self.joints))
        if layout.options() and all(map(is_bag, logs)):
            raise InputError(
                "--layout, --time-unit and --degrees are for CSV logs, and none is given."
            )
        return LogReader(self.topic, layout)


class OutcomeOptions(NamedTuple):
    """The command-line options that say how a CSV table records whether each grasp succeeded."""

    outcome: Annotated[Optional[str], Option(help="The column that says whether a grasp held.")] = (
        None
    )
    failure: Annotated[
        bool, Option("--failure", help="True in the outcome column means a slip.")
    ] = False
    threshold: Annotated[
        Optional[float], Option(help="The lowest numeric outcome that counts as true.")
    ] = None

    def roles(
        self, object_features: str = "", grasp_features: str = "", group: str | None = None
    ) -> "ColumnRoles":
        """Return which columns of a grasp table hold the outcome, the features and the object name.

        Args:
            object_features: The columns that describe the object, separated by commas.
            grasp_features: The columns that describe the grasp, separated by commas.
            group: The column that names the object, or None for the default.
        """
        from localfit_ros.grasp.exchange.tables import ColumnRoles

        features = name_list(object_features), name_list(grasp_features)
        return ColumnRoles(self.outcome, self.failure, *features, group, self.threshold)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a Typer command so that it can take a shared group of options as one argument.

    Each keyword-only argument of `command` must be annotated with a NamedTuple, such as LogOptions.
    Typer sees one option for each field of the tuple, and `command` receives the filled tuple.
    """
    given = signature(command).parameters.values()
    groups = {one.name: one.annotation for one in given if one.kind == one.KEYWORD_ONLY}

    @wraps(command)
    def call(**values: Any) -> None:
        filled = {name: kind(*map(values.pop, kind._fields)) for name, kind in groups.items()}
        command(**values, **filled)

    own = [one for one in given if one.name not in groups]
    own += [one for kind in groups.values() for one in signature(kind).parameters.values()]
    call.__signature__ = Signature(own)  # type: ignore[attr-defined]
    call.__annotations__ = {one.name: one.annotation for one in own}  # Typer reads both.
    return call


def numbers(text: str, option: str) -> list[float]:
    """Split a comma-separated option, such as `1.5,2`, into its numbers."""
    try:
        return [float(number) for number in name_list(text)]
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

    joints, _, values = zip(
        *(part.rpartition("=") for part in name_list(text) or ["1"]), strict=True
    )
    parsed = numbers(",".join(values), "--torque-constants")
    return by_name([joint.strip() for joint in joints], parsed, "joint") if any(joints) else parsed
