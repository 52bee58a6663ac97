"""The whole friction calibration, from planning the motion to writing the fitted models.

The steps are to plan the motion, ask the user to confirm, record the motion, fit the models,
validate the friction model on a held-out run, and write the files.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from localfit_ros.arrays import Progress
from localfit_ros.calibrate.arm import Arm
from localfit_ros.calibrate.gravity import Gravity, find_gravity
from localfit_ros.calibrate.plan import CHECK, TRIAL, Bounds, plan_runs
from localfit_ros.calibrate.record import CORRECTED, record_runs
from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.friction.chain import CHAIN, chain_for, viscous_terms
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import FrictionModel, TorqueSource
from localfit_ros.friction.offline import JointCheck, OfflineRun, check_joints
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.gate.fit import fit_joint_gate
from localfit_ros.logs import JointLog
from localfit_ros.modelfile import atomic_write
from localfit_ros.named import listed
from localfit_ros.report import friction, gate, page
from localfit_ros.report.verdicts import Verdict

URDF, FRICTION, GATE, REPORT = "robot.urdf", "friction.npz", "gate.npz", "report.html"


class Results(NamedTuple):
    """The outcome of a friction calibration.

    Attributes:
        verdicts: Summaries to show to the user. The last covers the held-out validation run.
        chain_file: The path of chain.yaml, which the launch file takes to apply the correction.
            None if no joint passed validation.
    """

    verdicts: list[Verdict]
    chain_file: Path | None


def calibrate_arm(
    arm: Arm,
    bounds: Bounds,
    folder: Path,
    confirm: Callable[[Verdict], bool],
    progress: Callable[[str], Progress],
) -> Results:
    """Move an arm to identify its friction, and write bags, models, a report and chain.yaml.

    Args:
        arm: The arm to move.
        bounds: The user's limits on the motion.
        folder: The output folder, which must be new or empty.
        confirm: Shows the planned motion to the user. Nothing moves or is written unless this
            returns true.
        progress: Takes a label, and returns a progress bar that wraps a long loop.

    Raises:
        LocalfitError: The calibration was refused or stopped, or the fit failed. Whatever was
            recorded until then is in `folder`.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(f"{folder} exists and is not an empty folder: choose another name.")
    if arm.is_corrected():
        raise LocalfitError(CORRECTED)
    plan = plan_runs(arm, bounds)
    if not confirm(plan.describe(arm.urdf)):
        raise LocalfitError("The answer was not yes, so nothing has moved.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / URDF).write_text(arm.urdf, "utf-8")
    except OSError as error:
        raise FileError(f"Cannot write in {folder}: {error.strerror}.") from error
    runs = record_runs(arm, plan, folder, progress)
    try:
        return fit_and_check(arm, plan.moved, runs, folder, progress("Fitting joints"))
    except LocalfitError as error:
        raise LocalfitError(f"{error} The bags and the URDF are in {folder}.") from error


def fit_and_check(
    arm: Arm, moved: Sequence[str], runs: Mapping[str, JointLog], folder: Path, progress: Progress
) -> Results:
    """Fit a friction model and a distance gate to calibration logs, and validate the friction.

    `runs` holds the logs by name, and `moved` names the joints to fit. The first, gentle "trial"
    run is ignored, and the last "check" run is held out for validation. Both models and an HTML
    report are written in `folder`, and so is chain.yaml if any joint passes.
    """
    logs = {name: log for name, log in runs.items() if name != TRIAL}
    body = RigidBody(arm.urdf, logs[CHECK].joints)
    gravity = find_gravity(body, list(logs.values()))
    check, fitted = logs.pop(CHECK), list(logs.values())

    built_in = gravity != Gravity.COMMANDED
    source = TorqueSource(arm.urdf, effort_is_command=True, gravity_built_in=built_in)
    model = fit_friction(fitted, source, progress, only=moved)
    model.save(folder / FRICTION)
    pose_gate = fit_joint_gate([log.select(moved) for log in fitted], urdf=arm.urdf)
    pose_gate.save(folder / GATE)

    run = OfflineRun(model, check)
    (checks,) = check_joints(model, [run.compare()])
    checked = friction.log_section(run, check.source)
    checked = replace(checked, verdict=_with_checks(checked.verdict, checks, gravity))
    others = friction.model_section(model), friction.arm_section(model)
    sections = [checked, *others, gate.model_section(pose_gate)]
    page.write(folder / REPORT, f"Calibration of {arm.controller}", sections)
    verdicts = [section.verdict for section in (*others, checked)]
    return Results(verdicts, _write_chain(arm, model, checks, gravity, folder))


def _with_checks(verdict: Verdict, checks: Mapping[str, JointCheck], gravity: Gravity) -> Verdict:
    """Return the summary of the validation run, extended with each joint's pass or fail result.

    The results in `checks` become a new column of the table in `verdict`. New remarks name the
    joints that failed, and say whether the controller or the arm itself compensates gravity.
    """
    header, *rows = verdict.table
    table = [[*header, "check"], *([*row, checks[row[0]].describe()] for row in rows)]
    remarks = [*verdict.remarks, gravity.value]
    if failed := [name for name, check in checks.items() if not check.passed]:
        remarks.append(f"The check failed for {listed(failed)}, so nothing is added there.")
    return Verdict(verdict.headline, table, remarks)


def _write_chain(
    arm: Arm, model: FrictionModel, checks: Mapping[str, JointCheck], gravity: Gravity, folder: Path
) -> Path | None:
    """Write chain.yaml, which configures the correction for the launch file, and return its path.

    Each joint that failed validation in `checks` gets a gain of zero. If no corrected joint passed,
    nothing is written and the result is None.
    """
    if not any(checks[name].passed for name in model.corrected_coefficients()):
        return None
    rigid_body = gravity == Gravity.COMMANDED
    made = chain_for(model, folder / FRICTION, arm.controller, arm.joints, rigid_body=rigid_body)
    made.node.update({k: v for k, v in viscous_terms(arm.parameters, model.joints).items() if v})
    made.node.update({f"joints.{name}.gain": 0.0 for name, one in checks.items() if not one.passed})
    made.gate["model"] = str((folder / GATE).absolute())
    with atomic_write(folder / CHAIN) as stream:
        stream.write(made.text().encode())
    return folder / CHAIN
