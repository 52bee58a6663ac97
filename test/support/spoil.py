"""The ways in which a good log, or its URDF, reaches a user spoilt."""

import re
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from localfit_ros.friction.fitting.checks import check_logs
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.training_data import collect_training_data
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.logs import JointLog, read_log
from localfit_ros.urdf import read_urdf
from support.arms import save_csv

# Each real arm's training logs, URDF, and a joint whose axis is vertical.
REAL_ARMS = {
    "ur10e": ("ur10e/train_?.csv", "ur10e/ur10e.urdf", "shoulder_pan_joint"),
    "tiago": ("tiago/tiago.csv", "tiago/tiago.urdf", "arm_1_joint"),
    "kinova": ("kinova/train_*.csv", "kinova/gen3.urdf", "joint_1"),
    "panda": ("panda/train.csv", "panda/panda.urdf", "panda_joint1"),
}


class Arm(NamedTuple):
    logs: list
    urdf: str
    vertical: str = ""

    def each(self, change):
        return self._replace(logs=[replace(log, **change(log)) for log in self.logs])

    def fit(self, **options):
        return fit_friction(self.logs, TorqueSource(self.urdf), **options)

    def training_data(self):
        source = TorqueSource(self.urdf, torque_constants=[1.0] * len(self.logs[0].joints))
        return collect_training_data(self.logs, source, RigidBody(self.urdf, self.logs[0].joints))

    def check(self):
        """Run only the checks that come before a fit, which is much quicker than fitting."""
        return check_logs(self.training_data(), self.logs[0].joints)

    def through_files(self, folder):
        """As the command would read them."""
        channels = "position", "velocity", "effort"
        paths = [save_csv(folder / f"{n}.csv", log, channels) for n, log in enumerate(self.logs)]
        return self._replace(logs=[read_log(path) for path in paths])


def real_arm(data, name):
    pattern, urdf, vertical = REAL_ARMS[name]
    logs = [read_log(path) for path in sorted(data.glob(pattern))]
    return Arm(logs, read_urdf(data / urdf), vertical)


def mounted(urdf, rpy):
    """The URDF with its root link fixed to a new one."""
    robot = ElementTree.fromstring(urdf)
    links = {link.get("name") for link in robot.findall("link")}
    (root,) = links - {child.get("link") for child in robot.findall("joint/child")}
    mount = f"""<link name="{root}_mount"/><joint name="{root}_bolts" type="fixed">
    <parent link="{root}_mount"/><child link="{root}"/><origin rpy="{rpy}"/></joint></robot>"""
    return urdf.replace("</robot>", mount)


def gravity(urdf, log):
    body = RigidBody(urdf, log.joints)
    return np.array([body.gravity(pose) for pose in log.position])


def without_gravity(arm):
    return arm.each(lambda log: {"effort": log.effort - gravity(arm.urdf, log)})


def denormal(arm):
    return arm.each(lambda log: {"effort": np.round(100 * log.effort) * 1e-310})


def amperes(arm):
    return arm.each(lambda log: {"effort": log.effort / 10})


def millinewtons(arm):
    return arm.each(lambda log: {"effort": log.effort * 1000})


def remounted(rpy):
    def spoil(arm):
        turned = mounted(arm.urdf, rpy)
        return arm.each(
            lambda log: {"effort": log.effort - gravity(arm.urdf, log) + gravity(turned, log)}
        )

    return spoil


def wrong_urdf_mount(arm):
    return arm._replace(urdf=mounted(arm.urdf, "0 3.1416 0"))


def negated(arm):
    return arm.each(lambda log: {"effort": -log.effort})


def vertical_negated(arm):
    def change(log):
        return {"effort": log.effort * np.where(np.array(log.joints) == arm.vertical, -1, 1)}

    return arm.each(change)


def milliseconds(arm):
    return arm.each(lambda log: {"time": 1000 * (log.time - log.time[0])})


def milliseconds_without_velocity(arm):
    return milliseconds(arm).each(lambda log: {"velocity": np.nan * log.velocity})


def half_pace(arm):
    return arm.each(lambda log: {"time": 2 * log.time})


def degrees(arm):
    return arm.each(lambda log: {name: np.degrees(getattr(log, name)) for name in MOTION})


def wrapped(arm):
    """Each angle wraps in the middle of its range."""
    middle = np.median(np.vstack([log.position for log in arm.logs]), axis=0)
    rotary = ["lift_joint" not in name or "shoulder" in name for name in arm.logs[0].joints]
    turned = rotary * np.array(2 * np.pi)
    return arm.each(lambda log: {"position": log.position - turned * (log.position > middle)})


def placeholder_limit(arm):
    return arm._replace(urdf=re.sub(r'effort="[^"]*"', 'effort="1"', arm.urdf))


def second_publisher(arm, *, in_place=True, effort=0.0):
    """At half the rate: the same joints, where they are or all at zero."""

    def mixed(log):
        delay, order = 0.4 * np.median(np.diff(log.time)), slice(None, None, 2)
        other = {
            "time": log.time + delay,
            "position": log.position * in_place,
            "velocity": log.velocity * in_place,
            "effort": effort * log.effort,
        }
        both = {name: np.concatenate([getattr(log, name), other[name][order]]) for name in other}
        rows = np.argsort(both["time"], kind="stable")
        return JointLog.of(log.source, log.joints, **{name: v[rows] for name, v in both.items()})

    return arm._replace(logs=[mixed(log) for log in arm.logs])


def second_publisher_at_zero(arm):
    return second_publisher(arm, in_place=False)


def nan_gripper(arm):
    """Its position comes once in a while."""
    link = re.findall(r'<child\s+link="([^"]*)"', arm.urdf)[-1]
    jaw = f"""<link name="jaw"/><joint name="jaw" type="continuous">
    <parent link="{link}"/><child link="jaw"/></joint></robot>"""

    def with_jaw(log):
        rare = np.where(np.arange(len(log)) % 500 == 0, 0.0, np.nan)
        columns = {
            name: np.column_stack([getattr(log, name), rare]) for name in (*MOTION, "effort")
        }
        return JointLog.of(log.source, (*log.joints, "jaw"), log.time, **columns)

    return Arm([with_jaw(log) for log in arm.logs], arm.urdf.replace("</robot>", jaw))


def effort_spike(arm):
    def change(log):
        effort = log.effort.copy()
        effort[np.nan_to_num(abs(log.velocity)).argmax(axis=0), range(len(log.joints))] = 32767
        return {"effort": np.where(np.isnan(log.effort), np.nan, effort)}

    return arm.each(change)


MOTION = "position", "velocity"

# What the refusal must say.
REFUSED = {
    "gravity taken out": (without_gravity, "taken out"),
    "effort near 1e-308": (denormal, "not measured"),
    "amperes": (amperes, "amperes"),
    "millinewton metres": (millinewtons, "not in N m"),
    "on a wall": (remounted("0 1.5708 0"), "tilted"),
    "on a slope": (remounted("0.5 0 0"), "tilted"),
    "on a ceiling": (remounted("0 3.1416 0"), "tilted"),
    "URDF upside down": (wrong_urdf_mount, "tilted 1[78]. degrees"),
    "all negated": (negated, "opposite sign"),
    "vertical joint negated": (vertical_negated, "opposite sign"),
    "milliseconds": (milliseconds, "in milliseconds"),
    "milliseconds, no velocity": (milliseconds_without_velocity, "in milliseconds"),
    "replayed at half pace": (half_pace, "divide time by (2|1.9)"),
    "degrees": (degrees, "degrees"),
}
# Read from files, these must give the clean logs' correction.
MENDED = {
    "wrapped": wrapped,
    "placeholder limit": placeholder_limit,
    "second publisher": second_publisher,
    "second publisher at zero": second_publisher_at_zero,
    "NaN gripper": nan_gripper,
    "effort spike": effort_spike,
}
