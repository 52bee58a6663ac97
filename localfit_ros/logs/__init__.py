"""Read ROS bags and CSV files into NumPy arrays, and write them again. None of this needs ROS."""

from localfit_ros.logs.bags.parts import is_bag as is_bag
from localfit_ros.logs.joint_log import JointLog as JointLog
from localfit_ros.logs.joint_log import JointMessage as JointMessage
from localfit_ros.logs.reader import LogReader as LogReader
from localfit_ros.logs.reader import read_log as read_log
from localfit_ros.logs.reader import write_bag as write_bag
from localfit_ros.logs.tables.dialect import write_table as write_table
from localfit_ros.logs.tables.layout import Layout as Layout
from localfit_ros.logs.tables.table import Table as Table
from localfit_ros.logs.tables.table import read_table as read_table
