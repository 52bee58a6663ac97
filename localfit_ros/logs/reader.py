"""Reading logs for one arm, whatever their format."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.logs.bags.bag_log import log_from_messages
from localfit_ros.logs.bags.parts import is_bag
from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.names import match_names
from localfit_ros.logs.tables.columns import find_columns, is_ours
from localfit_ros.logs.tables.csv_log import log_from_table
from localfit_ros.logs.tables.layout import Layout
from localfit_ros.logs.tables.table import Table, read_table
from localfit_ros.logs.wanted import Wanted
from localfit_ros.robot.arm_joints import joint_orders
from localfit_ros.urdf import moving_joints, with_joint_names

_SAMPLE = 1000  # Messages, in which every publisher of an arm has its turn.


@dataclass(frozen=True)
class LogReader:
    """What the user has said about the logs, and what is known of the arm."""

    topic: str | None = None
    layout: Layout = field(default_factory=Layout)
    urdf: str | None = None  # Joints get its names.
    remembered: Mapping[str, Any] = field(default_factory=dict)  # The layout of a model's logs.

    def read(
        self, path: Path, joints: Sequence[str] | None = None, like: Sequence[str] = ()
    ) -> JointLog:
        """These joints, or else the main publisher's, which are spelled `like` the ones given."""
        wanted = Wanted(joints, list(moving_joints(self.urdf)) or like, self.layout.joints)
        return self._read_bag(path, wanted) if is_bag(path) else self._read_table(path, wanted)

    def read_all(self, paths: Iterable[Path], *, whole_arm: bool = False) -> list[JointLog]:
        """The `chosen` joints of each log. With `whole_arm`, the others that load them too."""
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
        """The joints that the user named, as the URDF spells them."""
        spelled = match_names(self.layout.joints, list(moving_joints(self.urdf)))
        return [spelled.get(name, name) for name in self.layout.joints]

    def messages(self, path: Path) -> Generator[JointMessage, None, None]:
        """A bag's messages as they were recorded, or a CSV file's valid rows."""
        if not is_bag(path):
            yield from self.read(path).messages()
            return
        from localfit_ros.logs.bags.bag import open_bag  # rosbags is slow to import.
        from localfit_ros.logs.bags.states import read_states

        with open_bag(path) as bag:
            yield from (message for message, _ in read_states(bag, self.topic))

    def recorded_urdf(self, paths: Sequence[Path]) -> tuple[str, str] | None:
        """The robot_description in the bags among these logs, and where it is."""
        if not (bags := [path for path in paths if is_bag(path)]):
            return None
        from localfit_ros.logs.bags.description import recorded_urdf

        return recorded_urdf(bags, self.topic)

    def spelled_as_recorded(self, paths: Sequence[Path]) -> "LogReader":
        """With the URDF's joints named as in the first bag, which is how a node will hear them."""
        if not (self.urdf and (bags := [path for path in paths if is_bag(path)])):
            return self
        with closing(self.messages(bags[0])) as messages:
            logged = {name: 0 for one in islice(messages, _SAMPLE) for name in one.names}
        known = match_names(list(logged), list(moving_joints(self.urdf)), self.layout.joints)
        return replace(self, urdf=with_joint_names(self.urdf, {v: k for k, v in known.items()}))

    def _read_bag(self, path: Path, wanted: Wanted) -> JointLog:
        from localfit_ros.logs.bags.bag import open_bag
        from localfit_ros.logs.bags.states import read_states

        with open_bag(path) as bag:
            log = log_from_messages(str(path), read_states(bag, self.topic), wanted)
            return replace(log, notes=(*bag.losses(), *log.notes))

    def _read_table(self, path: Path, wanted: Wanted) -> JointLog:
        table, known = read_table(path), moving_joints(self.urdf)
        earlier = self._remembered_for(table)
        layout = self.layout.over(earlier)
        if known:
            layout = replace(layout, sliding=[name for name in known if known[name].sliding])
        orders = self.chosen(), earlier.joints, *joint_orders(known), wanted.joints or wanted.known
        found = find_columns(table, layout, self.topic, orders)
        log = log_from_table(table, found, wanted)
        if earlier.degrees and self.layout.degrees is None:
            _refuse_radians(log)
        if earlier.options() and (used := found.layout.options()):
            note = f"Read {path} as the model's logs were read: {used}"
            log = replace(log, notes=(note, *log.notes))
        return replace(log, layout=asdict(found.layout) if found.layout.options() else {})

    def _remembered_for(self, table: Table) -> Layout:
        """A model's layout, and with it its units, holds only for files with the same columns."""
        layout = Layout(**self.remembered)
        if layout.columns:
            return layout.narrowed_to(table) if layout.fits(table) else Layout()
        return layout if is_ours(table) else Layout()


def _refuse_radians(log: JointLog) -> None:
    """Nothing but their size tells radians from the degrees that a model remembers."""
    if not (np.degrees(abs(log.position[log.valid])) > 2 * math.tau).any():
        raise InputError(
            f"The model's logs were in degrees, and the angles in {log.source} are small enough to "
            "be radians; give --degrees or --radians."
        )
