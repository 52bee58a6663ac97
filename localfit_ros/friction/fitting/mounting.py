"""Detects an arm that is mounted at another angle than its URDF says, as on a wall."""

import math
from collections.abc import Collection

import numpy as np

from localfit_ros.arrays import Floats, least_squares, projected_out, root_mean_square
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.physics import EffortParts


def mounting_fault(parts: Collection[EffortParts], *, suspect: bool) -> str:
    """Return advice on the mounting if the effort follows a tilted gravity, or else nothing.

    Gravity torque is linear in the direction of gravity, so one least-squares fit finds it. Over a
    small motion wrong masses look like a tilt, so the tilt must explain more than they can.

    Args:
        parts: The effort of each joint.
        suspect: Whether the logs will be refused anyway, because the effort has the wrong size.
            The tilt then need not explain more than wrong masses do.
    """
    effort = np.concatenate([one.effort for one in parts])
    basis = np.vstack([one.basis for one in parts])
    up = least_squares(basis, effort)
    upright = basis[:, 2:] @ np.maximum(least_squares(basis[:, 2:], effort), 0)
    by_joint = np.concatenate([one.gravity.value * one.basis[:, 2] for one in parts])
    error, error_upright, error_by_joint = (
        root_mean_square(effort - torque) for torque in (basis @ up, upright, by_joint)
    )
    gain = math.sqrt(max(error_upright**2 - error**2, 0.0))
    degrees = math.degrees(math.atan2(math.hypot(*up[:2]), up[2]))
    leak = tuned.FRICTION_LEAK * root_mean_square(np.array([one.friction for one in parts]))
    matters = degrees > tuned.MAX_TILT and gain > max(error / 2, leak)
    beats_masses = tuned.CLEARLY_BETTER * error < error_by_joint or (suspect and gain > error)
    if not (matters and beats_masses and np.linalg.norm(up) > tuned.MIN_JOINT_FACTOR):
        return ""
    roll, pitch = _round_angles(up / np.linalg.norm(up), effort, basis).round(4) + 0
    return (
        f"Effort follows a gravity that is tilted {degrees:.0f} degrees from the URDF's. If the "
        "arm is mounted that way, as on a wall or a ceiling, fix the URDF's root link to a new "
        f'one with <origin rpy="{roll:g} {pitch:g} 0"/>, or with the true angles. If not, '
        "a joint's zero or axis differs from the URDF's."
    )


def _round_angles(up: Floats, effort: Floats, basis: Floats) -> Floats:
    """Return the roll and pitch that bring `up` upright, rounded if round angles fit as well."""
    exact = np.array([math.atan2(up[1], up[2]), math.asin(-up[0])])
    for step in np.radians(tuned.MOUNT_ANGLE_STEPS):
        roll, pitch = step * np.round(exact / step)
        roll *= not math.isclose(abs(pitch), math.pi / 2)  # On its side, any roll will do.
        way = np.array([-np.sin(pitch), np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch)])
        error, least = (projected_out(basis @ one[:, None], effort) for one in (way, up))
        as_good = root_mean_square(error) < tuned.CLEARLY_BETTER * root_mean_square(least)
        if as_good or way @ up > math.cos(tuned.TILT_PRIOR):  # The fit takes up a small tilt.
            return np.array([roll, pitch])
    return exact
