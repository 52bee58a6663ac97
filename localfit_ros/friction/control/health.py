"""Describes the friction corrector's warnings and operating mode as text for /diagnostics."""

from itertools import compress

from localfit_ros.arrays import Flags
from localfit_ros.friction.control.constants import ALARM
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.online.effort_check import EffortFault
from localfit_ros.friction.control.records import State
from localfit_ros.friction.control.rigid_body_torque import Withheld
from localfit_ros.named import listed

_EFFORT_FAULTS = {
    EffortFault.ZERO: "is zero: does the driver measure it?",
    EffortFault.STUCK: "is stuck at one value.",
    EffortFault.TOO_LARGE: "is far larger than the motor could give.",
    EffortFault.WRONG_GAIN: "does not follow the arm's torque. It may have another unit or sign "
    "than in the logs, have gravity taken out, or be only noise.",
}
_WITHHELD = {
    Withheld.NO_WEIGHT: "as the controller does not carry the arm's weight. If the arm adds "
    "gravity itself, turn that parameter off.",
    Withheld.NO_COMMAND: "as the node cannot check that gravity is not added twice. Put the "
    "controller's own command in the effort field of ~/reference, or set controller_state_topic.",
}


def warning(corrector: Corrector) -> str:
    """Return the friction corrector's most urgent warning for /diagnostics, or "" if none."""
    adaptation, monitor = corrector.adaptation, corrector.adaptation.monitor

    def joints(chosen: Flags) -> str:
        return listed(compress(corrector.model.joints, chosen))

    rigid_body = corrector.control.rigid_body
    if (faulty := corrector.reader.trackers["faulty"]).any():
        return (
            "Position or velocity is missing, stale or not a number for "
            f"{joints(faulty)}. The correction is zero where it depends on them."
        )
    if rigid_body and rigid_body.withheld:
        return f"add_rigid_body is held back, {_WITHHELD[Withheld(rigid_body.withheld)]}"
    if corrector.reader.reference.too_slow():
        return "The reference goes stale between its messages: publish it at 5 Hz or more."
    for fault, cause in _EFFORT_FAULTS.items():
        if (faulty := adaptation.effort.joints["fault"] == fault).any():
            effect = "The model cannot be checked against it."
            if adaptation.learner:
                effect = "Nothing is learned from it, and what was learned is faded out."
            return f"The effort of {joints(faulty)} {cause} {effect}"
    if (fast := monitor["too_fast"] > 0).any():
        return f"Beyond the fitted speeds of {joints(fast)}: fit on a motion that is as fast."
    if monitor["alarmed"].any():
        cause = "a payload, or wear?"
        if adaptation.payload.carried.any():
            cause = f"it carries a payload of {adaptation.payload.carried[0]:.2g} kg."
        return f"The model no longer fits {joints(monitor['alarmed'])}: {cause}"
    if (stray := monitor["untrusted_ratio"] > ALARM).any():
        return (
            f"The error of {joints(stray)} is large, beyond the fitted poses, loads or "
            "temperatures: fit on a motion like this one."
        )
    return ""


def mode(corrector: Corrector) -> str:
    """Return a description, for /diagnostics, of which torques the corrector is now adding.

    An example is "Correcting from the reference. Rigid-body torque is added."
    """
    if not corrector.enabled:
        return "Disabled."
    sentences = [_source(corrector)]
    if corrector.control.rigid_body and not corrector.control.rigid_body.withheld:
        sentences.append("Rigid-body torque is added.")
    if corrector.model.bodies.changes_gravity() and not corrector.limits.correct_gravity:
        sentences.append("The URDF's gravity error is left out: see the parameter correct_gravity.")
    return " ".join(sentences)


def _source(corrector: Corrector) -> str:
    inputs, assist = corrector.inputs.joints[0], corrector.settings.assist
    corrected, joints = inputs["fault"] != State.UNCORRECTED, corrector.model.joints
    unreferenced = corrected & ~inputs["referenced"]
    if not unreferenced.any():
        return "Correcting from the reference."
    said = "There is no reference"
    if inputs["referenced"][corrected].any():
        said = f"The reference leaves out {listed(compress(joints, unreferenced))}"
    if not assist:
        return f"{said}, so friction is not corrected. Publish one, or set assist for hand guiding."
    said += f", so {assist:.0%} of friction is cancelled."
    if (coupled := unreferenced & (corrector.limits.assist < assist)).any():
        said += f" None is on {listed(compress(joints, coupled))}, which seem to be coupled."
    return said


def joint_details(corrector: Corrector) -> dict[str, str]:
    """Return key-value pairs for /diagnostics that describe each joint's correction.

    They give the joint's status, whether it follows the reference or hand guiding, and its torque
    limit.
    """
    limits, details = corrector.limits, {}
    for joint, name in enumerate(corrector.model.joints):
        source = f"assist {limits.assist[joint]:g}" if limits.assist[joint] else "nothing"
        if corrector.inputs.joints[0, joint]["referenced"]:
            source = "reference"
        details[name] = State(corrector.latest.states[joint]).name
        details[f"{name} follows"] = source
        details[f"{name} torque limit"] = f"{limits.max_torque[joint]:.3g}"
    return details
