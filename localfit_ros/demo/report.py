"""The page that the demo ends with: each model's verdict, and one figure to keep it quick."""

from localfit_ros.friction.model import FrictionModel
from localfit_ros.gate.fit import joint_values
from localfit_ros.gate.model import Gate
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.query.experience import Experience
from localfit_ros.logs import JointLog
from localfit_ros.report.friction import model_section
from localfit_ros.report.gate import flag_chart
from localfit_ros.report.grasps import store_section
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import gate_verdict


def sections(model: FrictionModel, gate: Gate, log: JointLog, stored: Outcomes) -> list[Section]:
    """One section for each model. `log` is the one that is replayed."""
    flags = flag_chart(gate, "the replay", log.time, gate.check(joint_values(gate.space, log)))
    return [
        model_section(model, brief=True),
        Section("Gate", gate_verdict(gate), [flags]),
        store_section(Experience(stored), None, brief=True),
    ]
