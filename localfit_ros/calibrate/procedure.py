"""The steps of a calibration, in order: plan, ask the user, record, and fit."""

from collections.abc import Callable
from pathlib import Path

from localfit_ros.arrays import Progress
from localfit_ros.calibrate.arm import Arm
from localfit_ros.calibrate.plan import Bounds, plan_runs
from localfit_ros.calibrate.record import CORRECTED, record_runs
from localfit_ros.calibrate.results import URDF, Results, fit_and_check
from localfit_ros.errors import FileError, LocalfitError
from localfit_ros.report.verdicts import Verdict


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
