"""Describes the identified arm to the user: its friction, motors, masses and springs."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from localfit_ros.friction.bodies import spring_terms
from localfit_ros.friction.couplings import describe_motor
from localfit_ros.friction.curves import POSITION, VELOCITY, seen_range
from localfit_ros.friction.model import Estimate, FrictionModel
from localfit_ros.named import listed
from localfit_ros.report.verdicts import Verdict
from localfit_ros.robot.inertia import about_centre
from localfit_ros.robot.regressor import MOMENTS
from localfit_ros.urdf import moving_joints

_NOTABLE_MASS, _NOTABLE_SHIFT = 0.02, 0.002  # Smaller changes go unreported: a share, and metres.


def arm_verdict(model: FrictionModel) -> Verdict:
    """Summarise the dynamics that a friction model identified, as text for the user.

    The headline is about errors in the URDF's masses, and the table has each joint's friction
    coefficients and motor inertia. Remarks cover shared motors, springs, base tilt and payloads.
    """
    unit = model.source.unit
    table = [["joint", "Coulomb", "viscous", "motor inertia"]]
    for joint, one in model.corrected_coefficients().items():
        table.append([joint, *map(_cell, (one.coulomb, one.viscous, one.motor_inertia))])
    headline, changes = _bodies(model)
    remarks = [f"Figures are in {unit}, {unit} s/rad and {unit} s²/rad, ± one standard deviation."]
    remarks += [*_friction_remarks(model), *changes, *_holding_remarks(model), _payload(model)]
    return Verdict(headline, table if table[1:] else [], remarks)


def _cell(estimate: Estimate) -> str:
    """Format an estimate as `value ± uncertainty`, omitting digits far below the uncertainty."""
    value, uncertainty = estimate
    if not uncertainty > 0:
        return f"{value:.3g}"
    decimals = max(1 - math.floor(math.log10(max(uncertainty, abs(value) / 1000, 1e-4))), 0)
    return f"{value:.{decimals}f} ± {uncertainty:.{decimals}f}"


def _friction_remarks(model: FrictionModel) -> Iterator[str]:
    """Yield sentences for the user about special cases in the identified friction.

    The cases are joints with no viscous friction, joints that moved only one way, and motors that
    two joints share.
    """
    coefficients = model.corrected_coefficients()
    if names := [name for name, one in coefficients.items() if one.viscous.value == 0]:
        yield (
            f"On average over these logs, the friction of {listed(names)} falls with speed at "
            "least as much as it rises. So the table has its mean as Coulomb friction, and no "
            "viscous friction. Logs with more fast motion may show some."
        )
    if names := list(compress(model.joints, (model.curves.bounds[:, VELOCITY] != 0).sum(1) == 1)):
        yield f"Moved one way only, so friction is corrected only that way: {listed(names)}."
    if not len(model.couplings):
        yield "No two joints were found to share a motor, at any ratio from 0.1 to 10."
    for motor in model.couplings:
        # A negative gearing reverses the torque, and it is friction all the same.
        felt = zip(motor["joints"], abs(motor["coefficients"][:, 0]), strict=True)
        yield (
            f"A shared motor turns with {describe_motor(motor, model.joints)}. Its Coulomb "
            f"friction is {' and '.join(f'{size:.3g} on {model.joints[j]}' for j, size in felt)}, "
            "in addition to the table's."
        )


def _bodies(model: FrictionModel) -> tuple[str, list[str]]:
    """Describe how the identified link masses differ from the URDF's.

    Returns:
        A headline with the URDF's largest gravity torque error, or with the reason why no masses
        were changed, and remarks on each link whose mass or centre of mass changed notably.
    """
    if (body := model.rigid_body()) is None:
        remark = (
            "If a joint needs torque of the same sign in both directions of slow motion, the model "
            "applies the smaller of the two at rest."
        )
        return "With no URDF, no masses were identified.", [remark] if model.holds_at_rest else []
    applied = model.bodies.applied * (model.max_torque > 0)
    if not applied.any():
        return "The URDF's masses are kept: no others fitted held-out motion better.", []
    poses, change = model.sample_signals[:, POSITION], model.bodies.parameters
    regressors = body.regressors(poses, 0 * poses, 0 * poses)
    errors = abs(regressors @ change.ravel()) * applied
    row, worst = np.unravel_index(errors.argmax(), errors.shape)
    gravity = regressors[row, worst].reshape(change.shape)[:, :MOMENTS].ravel()
    covariance = model.bodies.covariance[: len(gravity), : len(gravity)]
    error = Estimate(errors.max(), abs(float(gravity @ covariance @ gravity)) ** 0.5)
    headline = (
        f"On the joints whose masses are corrected, the URDF's gravity torque is up to "
        f"{_cell(error)} N m off, on {model.joints[worst]}. The model corrects this error at "
        "rest too, in poses like those of the logs."
    )
    described, spreads = moving_joints(model.source.urdf), np.diag(covariance) ** 0.5
    remarks = []
    for joint, old, own, spread in zip(
        body.body_joints, body.parameters, change, spreads[::MOMENTS], strict=True
    ):
        (before, was, _), (after, now, _) = about_centre(old), about_centre(old + own)
        shift = float(np.linalg.norm(now - was))
        if abs(after - before) > _NOTABLE_MASS * before or shift > _NOTABLE_SHIFT:
            remarks.append(
                f"{described[joint].link}, with what is fixed to it, goes from {before:.3g} to "
                f"{_cell(Estimate(after, spread))} kg, and its centre moves {1e3 * shift:.0f} mm."
            )
    remarks.append("Torque shows only sums over links, so no one link's mass is a measurement.")
    if (kept := (model.bodies.applied == 0) & (model.expected_error > 0)).any():
        names = listed(compress(model.joints, kept))
        remarks.append(f"The new masses did not help {names}, whose correction is without them.")
    return headline, remarks


def _holding_remarks(model: FrictionModel) -> Iterator[str]:
    """Yield sentences for the user about identified torques that act even when the arm is still.

    They cover each joint's spring or cable torque, any tilt of the base, and whether the friction
    node applies the gravity correction by default.
    """
    for joint in np.flatnonzero(model.bodies.springs.any(axis=1)):
        positions = np.linspace(*seen_range(model.curves.bounds[joint, POSITION]))
        torque = model.bodies.springs[joint] @ spring_terms(positions)
        yield (
            f"{model.joints[joint]} needs {torque.min():.3g} to {torque.max():.3g} N m for a "
            "spring, a cable or a bias in its effort. The model applies this torque at rest too."
        )
    if degrees := math.degrees(math.hypot(*model.bodies.tilt)):
        yield (
            f"Gravity is tilted {degrees:.1f} degrees from the URDF's, as if the base were not "
            "level. The model corrects the torque of that tilt."
        )
    if model.bodies.changes_gravity() and model.source.effort_is_command:
        yield "The logs hold the controller's own commands, so a node corrects this error."
    elif model.bodies.changes_gravity():
        yield (
            "These logs do not show whether the controller lacks that torque: an arm that adds "
            "gravity itself, as a Franka or a UR does, may have it already. So a node applies it "
            "only if you set `correct_gravity`."
        )


def _payload(model: FrictionModel) -> str:
    """Return a remark on the smallest payload that a node with this model can detect."""
    if math.isinf(model.smallest_payload):
        return "This model cannot estimate a payload. That needs --urdf, and joints that lift it."
    return (
        f"The smallest payload that can be detected is {model.smallest_payload:.2g} kg, after 10 s "
        "of motion like the logs'."
    )
