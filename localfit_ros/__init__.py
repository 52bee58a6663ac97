"""Lets a robot arm learn from its own data: friction correction, a distance gate and grasp memory.

This module is the whole Python API, and none of it needs ROS::

    import localfit_ros as lf

    model = lf.fit_friction(["run1", "run2"], urdf="arm.urdf")
    torque = model.predict(position, velocity, acceleration)

Each name is imported on first use, so importing the package itself is quick.
"""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from localfit_ros.lazy import export_lazily

# `msg` and `srv` are generated into the install tree, which a source checkout would otherwise hide.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from localfit_ros.api.fitting import fit_friction as fit_friction
    from localfit_ros.api.fitting import fit_gate as fit_gate
    from localfit_ros.api.loading import load as load
    from localfit_ros.errors import FileError as FileError
    from localfit_ros.errors import InputError as InputError
    from localfit_ros.errors import LocalfitError as LocalfitError
    from localfit_ros.friction.model import FrictionModel as FrictionModel
    from localfit_ros.gate.model import Familiarity as Familiarity
    from localfit_ros.gate.model import Gate as Gate
    from localfit_ros.grasp.memory import GraspMemory as GraspMemory
    from localfit_ros.grasp.memory import Recorded as Recorded
    from localfit_ros.grasp.query.drift import Drift as Drift
    from localfit_ros.grasp.query.feature_index import HoldPrediction as HoldPrediction
    from localfit_ros.grasp.query.recall import RecalledGrasp as RecalledGrasp
    from localfit_ros.grasp.query.recall import RecallResult as RecallResult
    from localfit_ros.grasp.schema import Grasp as Grasp
    from localfit_ros.grasp.schema import Schema as Schema
    from localfit_ros.grasp.shapes.propose import Proposal as Proposal
    from localfit_ros.grasp.shapes.propose import Proposals as Proposals
    from localfit_ros.logs import JointLog as JointLog
    from localfit_ros.logs import Layout as Layout
    from localfit_ros.logs import read_log as read_log

export_lazily(globals())
