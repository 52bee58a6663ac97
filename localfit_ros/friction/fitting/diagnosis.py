"""Refuses effort that breaks physics, and names the likely cause."""

import math
from collections.abc import Mapping

import numpy as np

from localfit_ros.errors import InputError
from localfit_ros.friction.fitting.physics import (
    EffortParts,
    Factor,
    common_factor,
    find_tilt,
    gain_beside_tool,
    negated,
)
from localfit_ros.friction.model import TorqueSource
from localfit_ros.named import listed

EffortPartsByJoint = Mapping[str, EffortParts]

# Effort over the model's gravity torque. Real arms give 0.85 to 1.5, as tools come and go.
_LIGHTEST_ARM, _LIGHTEST_JOINT, _HEAVIEST = 0.65, 0.35, 2.0
_LEAST_GAIN, _MOST_GAIN = 0.75, 1.3  # A factor on all joints' effort beyond these is refused.
_MOST_MASS_ERROR = 1.25  # The largest such factor that wrong masses can cause.
_MATERIAL = 0.15  # Of the most loaded joint's weight. A missing tool can explain a smaller error.
_SURE = 0.15  # A factor is worth quoting if its doubt is within this share of it.
_LEAST_TILT = 10.0  # Degrees.


def check_physics(
    parts: EffortPartsByJoint, source: TorqueSource, constants: Mapping[str, float]
) -> None:
    """Raise unless effort opposes motion, and follows gravity in direction and size."""
    backwards = _reversed(parts)
    righted = {name: negated(one) if name in backwards else one for name, one in parts.items()}
    needed = {name: -value if name in backwards else value for name, value in constants.items()}
    causes = []
    if backwards:
        causes.append(
            f"Friction helps the motion of {listed(backwards)}, so effort has the opposite sign "
            f"there: give --torque-constants {_as_option(needed)}."
        )
    if not source.effort_is_residual and (cause := _gravity_fault(righted, source, needed)):
        added = (
            "Gravity was added to the commands, as if the arm added it itself. If it does not, "
            "leave out --arm-adds-gravity. Otherwise:"
        )
        causes += [added, cause] if source.gravity_built_in else [cause]
    if causes:
        raise InputError(" ".join(causes))


def check_logs_agree(
    each: Mapping[str, EffortPartsByJoint], whole: EffortPartsByJoint, source: TorqueSource
) -> None:
    """Raise if some logs, but not all, are far off. Among the others they could pass unseen."""
    material = _MATERIAL * max(one.weight for one in whole.values())
    faults = {}
    for name, parts in each.items():
        loaded = [one.gravity for one in parts.values() if one.weight > material]
        value, uncertainty = common_factor([] if source.effort_is_residual else loaded)
        if backwards := [joint for joint, one in parts.items() if one.friction < -one.noise]:
            faults[name] = f"friction helps the motion of {listed(backwards)}"
        elif value + uncertainty < _LIGHTEST_ARM**2 or value - uncertainty > _HEAVIEST**2:
            faults[name] = f"effort is {value:.2g} times the gravity torque"
        elif _LIGHTEST_ARM < value < _HEAVIEST and _is_conclusive(parts, uncertainty):
            faults[name] = ""
    odd = [f"In {name}, {fault}" for name, fault in faults.items() if fault]
    if 0 < len(odd) < len(faults):
        raise InputError(
            f"{'. '.join(odd)}, unlike in the other logs: leave it out, or give its effort the "
            "same unit and sign, with gravity in it."
        )


def suspected_fault(one: EffortParts) -> str:
    """Why to leave a joint uncorrected, when the evidence is too weak to refuse the logs."""
    value, uncertainty = one.gravity
    if one.friction < -0.3 * one.noise:
        return "its friction seems to help the motion"
    if 2 * uncertainty < value < _LIGHTEST_JOINT - 2 * uncertainty:
        return f"its effort is {value:.2g} times its gravity torque, so it may not be in N m"
    # A motor's inertia only adds to that of the links.
    if (
        uncertainty > 1
        and one.model.value > 0.03
        and one.model.value + 2 * one.model.uncertainty < 0.5
    ):
        return f"its effort is {one.model.value:.2g} times the model's, so it may not be in N m"
    return ""


def weight_notes(parts: EffortPartsByJoint, source: TorqueSource) -> list[str]:
    """Remarks on weight that the correction will carry."""
    if source.effort_is_residual:
        loaded = [name for name, one in parts.items() if one.unexplained > 2 * one.friction > 0]
        note = f"Most of the effort of {listed(loaded)} is not friction: is gravity still in it?"
        return [note] if loaded else []
    heavy = [
        f"{one.gravity.value:.3g} times on {name}"
        for name, one in parts.items()
        if one.gravity.value - 2 * one.gravity.uncertainty > 1.25
    ]
    note = (
        f"Effort exceeds the gravity torque ({', '.join(heavy)}): is a tool or payload left out? "
        "If not, the effort's scale is wrong there: give --torque-constants, and fit again."
    )
    return [note] if heavy else []


def _is_conclusive(parts: EffortPartsByJoint, uncertainty: float) -> bool:
    """Whether a log shows its effort's sign, and its size wherever gravity loads the arm."""
    unloaded = all(one.weight < 1e-6 for one in parts.values())
    return any(one.friction > one.noise for one in parts.values()) and (
        uncertainty < 2 * _SURE or unloaded
    )


def _reversed(parts: EffortPartsByJoint) -> list[str]:
    """The joints whose effort has the wrong sign. Gravity cannot say: the arm may hang."""
    signs = {name: _sign(one) for name, one in parts.items()}
    known = [sign for sign in signs.values() if sign]
    others = common_factor([parts[name].gravity for name, sign in signs.items() if not sign])
    usual = -1 if max(known, default=1) < 0 and (len(known) > 1 or others.value < 0) else 1
    return [name for name, sign in signs.items() if (sign or usual) < 0]


def _sign(one: EffortParts) -> int:
    if abs(one.friction) > one.noise:
        return int(np.sign(one.friction))
    # A sensor behind the gearbox sees little friction, but inertia has a sign too.
    if one.gravity.uncertainty > 1 and abs(one.model.value) > 3 * one.model.uncertainty:
        return int(np.sign(one.model.value))
    return 0


def _gravity_fault(
    parts: EffortPartsByJoint, source: TorqueSource, constants: Mapping[str, float]
) -> str:
    factors = {name: one.gravity for name, one in parts.items()}
    heaviest = max(one.weight for one in parts.values())
    arm = common_factor(
        [one.gravity for one in parts.values() if one.weight > _MATERIAL * heaviest]
    )
    scaled = not _LIGHTEST_ARM < arm.value < _HEAVIEST and abs(arm.value - 1) > 2 * arm.uncertainty
    odd = {name: factors[name] for name in parts if _odd_size(parts, name, heaviest)}
    if source.urdf is not None and (cause := _mounting(parts, suspect=scaled or bool(odd))):
        return cause
    if scaled and -0.3 < arm.value < 3 * arm.uncertainty:
        return (
            f"Effort carries little of the arm's weight ({abs(arm.value):.2f} times the gravity "
            "torque): gravity is already taken out of it, unless the URDF's mounting or zeros "
            "are wrong. If effort is the command to an arm that adds gravity itself, give "
            "--arm-adds-gravity. If inertia is out of effort too, fit with --effort-is-residual "
            "alone. Otherwise, record the motors' whole torque."
        )
    if scaled and arm.value > 0:
        return _wrong_size(f"{arm.value:.3g} times the gravity torque", factors, constants)
    mismatched = [name for name, one in parts.items() if _mismatches_gravity(one, heaviest)]
    if mismatched := mismatched or [name for name, one in odd.items() if one.value < 0]:
        return (
            f"The effort of {listed(mismatched)} does not follow the model's gravity torque. Check "
            "that the model is this arm's, with the same mounting, joint names, zeros and axes, "
            "and record with nothing picked up or touched."
        )
    if wrong := factors if scaled else odd:
        found = ", ".join(f"{one.value:.3g} times on {name}" for name, one in wrong.items())
        return _wrong_size(f"not the gravity torque's size ({found})", wrong, constants)
    if _has_wrong_gain(parts, arm):
        return _wrong_size(f"{arm.value:.3g} times the gravity torque", factors, constants)
    return ""


def _has_wrong_gain(parts: EffortPartsByJoint, arm: Factor) -> bool:
    """Whether the `arm`'s factor is one on all effort, and not a tool or a counterbalance.

    The factor is estimated with and without allowing for a tool. It passes if wrong masses could
    explain either estimate.
    """
    if abs(arm.value - 1) < 2 * arm.uncertainty:
        return False
    gain = gain_beside_tool(list(parts.values()))
    sure = sum(one.gravity.uncertainty < _SURE * one.gravity.value for one in parts.values())
    too_small = max(arm.value, gain) < _LEAST_GAIN and sure > 1
    too_large = min(arm.value, gain) > _MOST_MASS_ERROR and max(arm.value, gain) > _MOST_GAIN
    return too_small or too_large


def _odd_size(parts: EffortPartsByJoint, name: str, heaviest: float) -> bool:
    """Too little weight on a joint, or more than a payload that the others feel could explain."""
    value, uncertainty = parts[name].gravity
    excess = (value - 1) * parts[name].weight
    if abs(excess) < _MATERIAL * heaviest or abs(value - 1) < 2 * uncertainty:
        return False
    felt = [
        (one.gravity.value - 1) * one.weight + one.unexplained
        for other, one in parts.items()
        if other != name
    ]
    too_heavy = value - 2 * uncertainty > _HEAVIEST and excess > 2 * max(felt, default=0.0)
    return too_heavy or value + uncertainty < _LIGHTEST_JOINT


def _mismatches_gravity(one: EffortParts, heaviest: float) -> bool:
    """Whether a joint's effort swings like a weight, but not like this one."""
    tolerated = max(
        one.friction, 0.4 * max(one.gravity.value, 1) * one.weight, _MATERIAL * heaviest
    )
    return one.friction != 0 and tolerated < one.unexplained < 2 * heaviest


def _mounting(parts: EffortPartsByJoint, *, suspect: bool) -> str:
    """Over a small motion wrong masses look like a tilt, so it must beat them or a worse fault."""
    tilt = find_tilt(list(parts.values()))
    friction = math.sqrt(np.mean([one.friction**2 for one in parts.values()]))
    gain = math.sqrt(max(tilt.left_upright**2 - tilt.left**2, 0.0))
    beats_masses = tilt.left < 0.9 * tilt.left_by_joint or (suspect and gain > tilt.left)
    matters = tilt.degrees > _LEAST_TILT and gain > max(0.5 * tilt.left, 0.3 * friction)
    if not (matters and beats_masses and np.linalg.norm(tilt.up) > _LIGHTEST_JOINT):
        return ""
    roll, pitch = (f"{round(angle, 4) + 0:g}" for angle in tilt.roll_and_pitch)
    return (
        f"Effort follows a gravity that is tilted {tilt.degrees:.0f} degrees from the URDF's. If "
        "the arm is mounted that way, as on a wall or a ceiling, fix the URDF's root link to a new "
        f'one with <origin rpy="{roll} {pitch} 0"/>, or with the true angles. If not, '
        "a joint's zero or axis differs from the URDF's."
    )


def _wrong_size(found: str, factors: Mapping[str, Factor], constants: Mapping[str, float]) -> str:
    estimates = {
        name: f"{constants[name] / one.value:.3g}"
        for name, one in factors.items()
        if one.uncertainty < _SURE * one.value
    }
    advice = "give --torque-constants with the maker's figure for each joint"
    if estimates:
        advice += f"; gravity suggests {', '.join(f'{k} for {n}' for n, k in estimates.items())}"
        advice += ", but these assume that the model's masses are right, and would hide their error"
    if estimates and (unknown := [name for name in factors if name not in estimates]):
        option = ",".join(f"{name}={constant}" for name, constant in estimates.items())
        advice += (
            f". It cannot show the constant of {listed(unknown)}. To fit the others alone, give "
            f"--joints {','.join(estimates)} --torque-constants {option}"
        )
    return (
        f"Effort is {found}. If it is not in N m (amperes, perhaps), or its scale is wrong, "
        f"{advice}. If it is right, the model's masses or tool are far off, or gravity is partly "
        "taken out of effort, as by a counterbalance. Put any heavy tool in the URDF, even roughly."
    )


def _as_option(constants: Mapping[str, float]) -> str:
    if len(values := set(constants.values())) == 1:
        return f"{values.pop():g}"
    return ",".join(f"{name}={value:g}" for name, value in constants.items() if value != 1)
