"""Reasons not to learn from a log, found before any fitting."""

from collections.abc import Sequence

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError
from localfit_ros.friction.curves import ACCELERATION, LOAD, VELOCITY
from localfit_ros.friction.motion import MOVING
from localfit_ros.friction.samples import Samples
from localfit_ros.logs import JointLog

_FEWEST_ROWS = 30  # In each direction.


def obstacle(logs: Sequence[JointLog], samples: Samples, joint: int) -> str | None:
    """Why nothing can be learned about this joint, if that is so."""
    effort = np.concatenate([log.effort[log.valid, joint] for log in logs])
    effort = effort[np.isfinite(effort)]
    if len(effort) == 0:
        return "its effort was not logged"
    if effort.min() == effort.max():
        return f"its effort is always {effort[0]:g}"
    usable = np.isfinite(samples.residual[:, joint])
    velocity = samples.signals[usable, VELOCITY, joint]
    fewer, more = sorted([(velocity > MOVING).sum(), (velocity < -MOVING).sum()])
    if more < _FEWEST_ROWS:
        return "it hardly moved"
    if fewer < _FEWEST_ROWS:
        return "it moved one way only, so friction cannot be told from an offset"
    if np.ptp(samples.residual[usable, joint]) <= 1e-9 * np.ptp(effort):
        return "its effort is the model torque itself, with no friction in it"
    return None


def check_effort_scale(samples: Samples, joints: Sequence[str], fitted: Sequence[int]) -> list[str]:
    """Refuse effort that follows the model torque with the wrong sign or size.

    Too much effort on the lighter joints alone is a payload, which only gets a note.
    """
    if not (abs(samples.signals[:, LOAD]) > 1e-9).any():
        raise InputError(
            "The model torque is zero on every joint, so gravity would be learned as friction. "
            "Give a --urdf whose links have masses, or real <joint>/model_effort columns, or pass "
            "--effort-is-residual if gravity and inertia are already taken out of effort."
        )
    ratios = {joint: ratio for joint in fitted if (ratio := _effort_per_load(samples, joint))}
    wrong = {joint: ratio for joint, ratio in ratios.items() if not 0.5 < ratio < 2}
    if not wrong:
        return []
    found = ", ".join(f"{ratio:.3g} times on {joints[joint]}" for joint, ratio in wrong.items())
    heaviest = max(ratios, key=lambda joint: float(np.nanstd(samples.signals[:, LOAD, joint])))
    if min(wrong.values()) < 0:
        cause = "it has the opposite sign, or the URDF's base is mounted another way up"
    elif heaviest in wrong or min(wrong.values()) < 1:
        cause = "it is not in N m (amperes, perhaps), or the URDF's masses are far off"
    else:
        return [f"Effort exceeds the gravity torque ({found}): is a tool or payload left out?"]
    raise InputError(
        f"Effort does not match the gravity torque ({found}): {cause}. "
        "Give --torque-constants, one signed factor for each joint, to turn effort into N m."
    )


def _effort_per_load(samples: Samples, joint: int) -> float | None:
    """The slope of effort on load, where load explains enough of effort to be sure of it."""
    load, velocity = samples.signals[:, LOAD, joint], samples.signals[:, VELOCITY, joint]
    usable = np.isfinite(samples.residual[:, joint] + load)
    if usable.sum() < _FEWEST_ROWS:
        return None
    pair = np.column_stack([samples.residual[:, joint] + load, load])[usable]
    # Friction and acceleration are taken out first, which leaves gravity in the load.
    acceleration = samples.signals[:, ACCELERATION, joint]
    others = np.column_stack([np.ones_like(load), np.sign(velocity), velocity, acceleration])
    left: Floats = pair - others[usable] @ np.linalg.lstsq(others[usable], pair, rcond=None)[0]
    (effort_power, shared), (_, load_power) = left.T @ left
    clear = shared**2 > 0.7 * effort_power * load_power
    # Gravity must matter to the joint: friction that grows with a tiny load proves nothing.
    matters = effort_power > 0.05 * pair[:, 0].var() * len(pair)
    return float(shared / load_power) if clear and matters else None
