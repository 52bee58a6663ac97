"""The steps of a calibration, in order: plan, ask the user, record, fit, check and write."""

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
    """The summaries of a calibration, and the file with which to launch its correction."""

    verdicts: list[Verdict]  # The last is on the run that was not fitted.
    chain_file: Path | None  # None if no joint passed.


def calibrate_arm(
    arm: Arm,
    bounds: Bounds,
    folder: Path,
    confirm: Callable[[Verdict], bool],
    progress: Callable[[str], Progress],
) -> Results:
    """Calibrate an arm, and write the bags, the models, a report and chain.yaml.

    Args:
        arm: The arm to move.
        bounds: The user's limits on the motion.
        folder: Where to write. It must be new or empty.
        confirm: Shows the plan to the user. Nothing moves or is written unless it returns true.
        progress: Given a description, returns a wrapper for a long loop.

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
    """Fit the `moved` joints, test the fit on the last run, and write the results in `folder`."""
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
    """Return the verdict on the last run, with each joint's check and who carries gravity."""
    header, *rows = verdict.table
    table = [[*header, "check"], *([*row, checks[row[0]].describe()] for row in rows)]
    remarks = [*verdict.remarks, gravity.value]
    if failed := [name for name, check in checks.items() if not check.passed]:
        remarks.append(f"The check failed for {listed(failed)}, so nothing is added there.")
    return Verdict(verdict.headline, table, remarks)


def _write_chain(
    arm: Arm, model: FrictionModel, checks: Mapping[str, JointCheck], gravity: Gravity, folder: Path
) -> Path | None:
    """Write chain.yaml, with zero gain for joints that failed the check, unless all of them did."""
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
