"""Bags and CSV files to arrays, and back. Nothing here needs ROS."""

from localfit_ros.logs.bags.parts import is_bag
from localfit_ros.logs.files import read_log, read_messages, write_bag
from localfit_ros.logs.joint_log import JointLog, JointMessage
from localfit_ros.logs.reader import LogReader
from localfit_ros.logs.tables.export import write_table
from localfit_ros.logs.tables.layout import Layout
from localfit_ros.logs.tables.table import Table, read_table

__all__ = [
    "JointLog",
    "JointMessage",
    "Layout",
    "LogReader",
    "Table",
    "is_bag",
    "read_log",
    "read_messages",
    "read_table",
    "write_bag",
    "write_table",
]
