"""Read an arm's joint logs, whether they are ROS bags or CSV files.

The bag modules are imported only when a bag is opened, because rosbags is slow to import.
"""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.logs.bags.parts import is_bag
from localfit_ros.logs.garbage import check_time, without_garbage, without_unmeasured_joints
from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.selection import Wanted, match_names, select_joints
from localfit_ros.logs.tables.csv_log import find_columns, has_standard_columns, log_from_table
from localfit_ros.logs.tables.layout import Layout
from localfit_ros.logs.tables.table import Table, read_table
from localfit_ros.named import name_list
from localfit_ros.robot.arm_joints import joint_orders
from localfit_ros.urdf import moving_joints, with_joint_names

if TYPE_CHECKING:
    from localfit_ros.logs.bags.recording import Recording

_NAME_SAMPLE = 1000  # Every publisher on a topic is expected within this many messages.


def read_log(
    path: str | Path,
    *,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    layout: Layout | str | None = None,
) -> JointLog:
    """Read the joint states in a ROS bag or a CSV file.

    Args:
        path: A CSV file, a ROS 1 .bag file, or a ROS 2 bag's folder or one of its files.
        joints: The joints to read, in order. Names may differ from the file's by case or a prefix.
            By default they are those of the publisher that sends the most joints.
        topic: The topic to read. By default it is /joint_states, or the only one with joint states.
        layout: The column names and units of a CSV file that does not use the standard ones.

    Returns:
        The log, in seconds and radians or metres, with incomplete and corrupt rows marked invalid.

    Raises:
        FileError: The file is missing or damaged, or has no joint states.
        InputError: The file lacks a joint or the topic, or the choice of either is ambiguous.
    """
    return LogReader(topic, Layout.of(layout)).read(Path(path), name_list(joints) or None)


def write_bag(path: str | Path, log: JointLog) -> None:
    """Write a log's valid rows to a new ROS 2 bag in MCAP format, on the topic /joint_states.

    Raises:
        FileError: `path` already exists, or cannot be written.
    """
    from localfit_ros.logs.bags.recording import write_states

    write_states(Path(path), log.messages())


@dataclass(frozen=True)
class LogReader:
    """Reads several logs of one arm with the same options, and gives their joints the same names.

    Attributes:
        topic: The topic to read. By default it is /joint_states, or the only one with joint states.
        layout: The column names and units of CSV files, and the joints that the user named.
        urdf: The text of the arm's URDF, if it is known. Joints are renamed to match it.
        remembered: The layout that a model stored. It applies to CSV files with the same columns.
    """

    topic: str | None = None
    layout: Layout = field(default_factory=Layout)
    urdf: str | None = None
    remembered: Mapping[str, Any] = field(default_factory=dict)
    # Opening a bag can mean decompressing or scanning all of it. So a bag that was opened to look
    # for its URDF or its joint names stays here until it has been read.
    _open_bags: "dict[Path, Recording]" = field(default_factory=dict, repr=False, compare=False)

    def read(
        self, path: Path | JointLog, joints: Sequence[str] | None = None, like: Sequence[str] = ()
    ) -> JointLog:
        """Read a bag or CSV file into a JointLog, with incomplete and corrupt rows marked invalid.

        Args:
            path: The bag or the CSV file. A log that is already in memory is treated the same way.
            joints: The joints to read. By default they are those of the arm's publisher, and not
                those of another publisher on the topic, such as a gripper's.
            like: Joint names, such as an earlier log's, to use if there is no URDF. They replace
                logged names that differ from them only by case or a prefix.
        """
        wanted = Wanted(joints, list(moving_joints(self.urdf)) or like, self.layout.joints)
        if isinstance(path, JointLog):
            log = self._select(path, wanted)
        elif is_bag(path):
            log = self._open(path, keep=False).log(wanted)
        else:
            log = self._read_table(read_table(path), wanted)
        return without_garbage(log if joints else without_unmeasured_joints(log))

    def read_all(
        self, paths: Iterable[Path | JointLog], *, whole_arm: bool = False
    ) -> list[JointLog]:
        """Read several bags or CSV files of one arm, and return a JointLog for each.

        Each log has the joints in `layout.joints` or, if that is empty, all the arm's joints.

        Args:
            paths: The bags, the CSV files, and any logs that are already in memory.
            whole_arm: Whether to read all the arm's joints even if `layout.joints` names only some,
                as rigid-body dynamics need.
        """
        logs: list[JointLog] = []
        reader = self
        for path in paths:
            joints, like = self.chosen() or None, logs[0].joints if logs else ()
            log = reader.read(path, None if whole_arm else joints, like)
            if others := [joint for joint in joints or () if joint not in log.joints]:
                log = reader.read(path, [*log.joints, *others])
            if numbers := log.layout.get("numbers"):  # Later logs must number their joints alike.
                reader = replace(self, layout=replace(self.layout, numbers=numbers))
            logs.append(log)
        return logs

    def chosen(self) -> list[str]:
        """Return the joints that the user named, spelled as they are in the URDF."""
        spelled = match_names(self.layout.joints, list(moving_joints(self.urdf)))
        return [spelled.get(name, name) for name in self.layout.joints]

    def messages(self, path: Path) -> Generator[JointMessage, None, None]:
        """Yield a bag's joint states exactly as they were recorded, or a CSV file's valid rows."""
        yield from (self._open(path, keep=False) if is_bag(path) else self.read(path)).messages()

    def recorded_urdf(self, paths: Sequence[Path]) -> tuple[str, str] | None:
        """Find the URDF that was recorded on robot_description in the bags among `paths`.

        Returns:
            The URDF's text and a phrase that says where it was found, or None if there is none.

        Raises:
            InputError: The bags describe robots with different joints or masses.
        """
        robots: dict[str, tuple[str, str]] = {}
        for path in filter(is_bag, paths):
            robots = self._open(path).robots() | robots
        if len(robots) > 1:
            sources = " and ".join(sorted({source for _, source in robots.values()}))
            raise InputError(f"There are different robots on {sources}; give the right --urdf.")
        return next(iter(robots.values()), None)

    def spelled_as_recorded(self, paths: Sequence[Path]) -> "LogReader":
        """Return a reader whose URDF uses the joint names of the first bag among `paths`.

        A bag has the names that the arm publishes, and a node will only recognise those.
        """
        if not (self.urdf and (bag := next(filter(is_bag, paths), None))):
            return self
        sample = islice(self._open(bag).messages(), _NAME_SAMPLE)
        logged = list(dict.fromkeys(name for message in sample for name in message.names))
        known = match_names(logged, list(moving_joints(self.urdf)), self.layout.joints)
        return replace(self, urdf=with_joint_names(self.urdf, {v: k for k, v in known.items()}))

    def _open(self, path: Path, keep: bool = True) -> "Recording":
        """Open the bag at `path`, or reuse it if an earlier call left it open.

        With `keep`, the open bag is cached for the next call. Otherwise it is dropped from the
        cache.
        """
        from localfit_ros.logs.bags.recording import Recording

        recording = self._open_bags.pop(path, None) or Recording(path, self.topic)
        return self._open_bags.setdefault(path, recording) if keep else recording

    def _select(self, log: JointLog, wanted: Wanted) -> JointLog:
        """Return the joints that `wanted` selects from a log in memory, under the wanted names."""
        if self.layout.options():
            raise InputError(
                f"A layout describes CSV files, but {log.source} is a JointLog, which must already "
                "be in seconds and radians."
            )
        check_time(log.time, "time", log.source, "convert them to seconds")
        chosen = select_joints(log.source, {log.joints: np.arange(len(log))}, wanted)
        log = log.select(list(chosen.joints.values()))
        return replace(log, joints=tuple(chosen.joints), notes=(*log.notes, *chosen.notes))

    def _read_table(self, table: Table, wanted: Wanted) -> JointLog:
        """Convert a CSV table to a JointLog of the joints that `wanted` selects.

        Column names and units come from the user's options. Any that the user did not give come
        from the layout that a fitted model stored, if that applies to this table.
        """
        known, earlier = moving_joints(self.urdf), self._remembered_for(table)
        layout = self.layout.over(earlier)
        if known:
            layout = replace(layout, sliding=[name for name in known if known[name].sliding])
        orders = self.chosen(), earlier.joints, *joint_orders(known), wanted.joints or wanted.known
        found = find_columns(table, layout, self.topic, orders)
        log, options = log_from_table(table, found, wanted), found.layout.options()
        if earlier.degrees and self.layout.degrees is None:
            _refuse_radians(without_garbage(log))
        if earlier.options() and options:
            note = f"Read {table.source} as the model's logs were read: {options}"
            log = replace(log, notes=(note, *log.notes))
        return replace(log, layout=asdict(found.layout) if options else {})

    def _remembered_for(self, table: Table) -> Layout:
        """Return the CSV layout (column names and units) that a model stored, if it fits `table`.

        If the table lacks that layout's time or position columns, the default layout is returned.
        """
        layout = Layout(**self.remembered)
        if layout.columns:
            return layout.narrowed_to(table)
        return layout if has_standard_columns(table) else Layout()


def _refuse_radians(log: JointLog) -> None:
    """Raise InputError if a log that was converted from degrees seems to have been in radians.

    That is suspected when no position in the file is larger than 4π, which would be a tiny angle in
    degrees.
    """
    if not (np.degrees(abs(log.position[log.valid])) > 2 * math.tau).any():
        raise InputError(
            f"The model's logs were in degrees, and the angles in {log.source} are small enough to "
            "be radians; give --degrees or --radians."
        )
