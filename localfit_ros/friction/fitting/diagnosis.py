"""Rejects logs whose effort is physically implausible, and names the likely cause."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from localfit_ros.arrays import Floats, least_squares, projected_out, root_mean_square
from localfit_ros.errors import InputError
from localfit_ros.friction.fitting import constants as tuned
from localfit_ros.friction.fitting.physics import (
    EffortParts,
    Factor,
    common_factor,
    gain_beside_tool,
)
from localfit_ros.friction.model import TorqueSource
from localfit_ros.named import listed

Parts = Mapping[str, EffortParts]  # The keys are joint names.


def check_physics(parts: Parts, source: TorqueSource, constants: Mapping[str, float]) -> None:
    """Raise InputError if the logged effort has the wrong sign, or does not match gravity.

    Friction must oppose motion, and the effort must contain the model's gravity torque in both
    direction and size.

    Args:
        parts: Each moving joint's effort split into friction, inertia and gravity, by joint name.
        source: What the logged effort measures.
        constants: The user's torque constants by joint name, from which the error message derives
            corrected ones.
    """
    backwards = _reversed_joints(parts)
    parts = {name: one.negated() if name in backwards else one for name, one in parts.items()}
    needed = {name: -value if name in backwards else value for name, value in constants.items()}
    causes = []
    if backwards:
        option = ",".join(f"{name}={value:g}" for name, value in needed.items() if value != 1)
        if len(values := set(needed.values())) == 1:
            option = f"{values.pop():g}"
        causes.append(
            f"Friction helps the motion of {listed(backwards)}, so effort has the opposite sign "
            f"there: give --torque-constants {option}."
        )
    if not source.effort_is_residual and (cause := _gravity_fault(parts, source, needed)):
        added = (
            "Gravity was added to the commands, as if the arm added it itself. If it does not, "
            "leave out --arm-adds-gravity. Otherwise:"
        )
        causes += [added, cause] if source.gravity_built_in else [cause]
    if causes:
        raise InputError(" ".join(causes))


def check_logs_agree(logs: Mapping[str, Parts], whole: Parts, source: TorqueSource) -> None:
    """Raise InputError if the effort has the wrong sign or scale in some logs but not in others.

    A bad log could pass unnoticed if it were only checked together with good ones.

    Args:
        logs: For each log by name, its joints' efforts split into friction, inertia and gravity.
        whole: The same split for all the logs together.
        source: What the logged effort measures.
    """
    faults, any_sound, material = [], False, _material_torque(whole)
    for name, parts in logs.items():
        value, uncertainty = _arm_factor({} if source.effort_is_residual else parts, material)
        lowest, highest = tuned.ARM_FACTORS
        if backwards := [joint for joint, one in parts.items() if one.friction < -one.noise]:
            faults.append(f"In {name}, friction helps the motion of {listed(backwards)}")
        elif value + uncertainty < lowest**2 or value - uncertainty > highest**2:
            faults.append(f"In {name}, effort is {value:.2g} times the gravity torque")
        elif lowest < value < highest and any(one.friction > one.noise for one in parts.values()):
            # A good log must also confirm its effort's scale, unless gravity loads no joint.
            unloaded = all(one.weight < 1e-6 for one in parts.values())
            any_sound |= uncertainty < 2 * tuned.MAX_FACTOR_UNCERTAINTY or unloaded
    if faults and any_sound:
        raise InputError(
            f"{'. '.join(faults)}, unlike in the other logs. Leave that log out, or give its "
            "effort the same unit and sign, with gravity in it."
        )


def suspected_fault(one: EffortParts) -> str:
    """Return why a joint's effort seems to have the wrong sign or unit, or "" if it seems right.

    `one` is that joint's effort, split into friction, inertia and gravity. The evidence tested here
    is enough to leave the joint uncorrected, but too weak to reject the logs.
    """
    if one.friction < -tuned.FRICTION_LEAK * one.noise:
        return "its friction seems to help the motion"
    value, uncertainty = one.gravity
    if 2 * uncertainty < value < tuned.MIN_JOINT_FACTOR - 2 * uncertainty:
        return f"its effort is {value:.2g} times its gravity torque, so it may not be in N m"
    # If gravity cannot show the effort's scale, inertia may, because a motor can only add inertia.
    if uncertainty > 1 and 0.03 < one.model.value < 0.5 - 2 * one.model.uncertainty:
        return f"its effort is {one.model.value:.2g} times the model's, so it may not be in N m"
    return ""


def weight_warnings(parts: Parts, source: TorqueSource) -> list[str]:
    """Return warnings for joints whose effort contains more gravity torque than expected.

    The cause may be a tool or payload that the model lacks, whose weight would become part of the
    fitted correction. `parts` has each joint's effort split into friction, inertia and gravity.
    """
    if source.effort_is_residual:
        loaded = [name for name, one in parts.items() if one.unexplained > 2 * one.friction > 0]
        note = f"Most of the effort of {listed(loaded)} is not friction: is gravity still in it?"
        return [note] if loaded else []
    heavy = [
        f"{one.gravity.value:.3g} times on {name}"
        for name, one in parts.items()
        if one.gravity.value - 2 * one.gravity.uncertainty > 1 + tuned.GAIN_TOLERANCE
    ]
    note = (
        f"Effort exceeds the gravity torque ({', '.join(heavy)}): is a tool or payload left out? "
        "If not, the effort's scale is wrong there: give --torque-constants, and fit again."
    )
    return [note] if heavy else []


def _material_torque(parts: Parts) -> float:
    """Return the threshold, in N m, below which a gravity torque is too small to indicate a fault.

    It is a fraction of the largest gravity torque of any joint in `parts`. A tool that the model
    lacks could explain a smaller error.
    """
    return tuned.MATERIAL_SHARE * max(one.weight for one in parts.values())


def _arm_factor(parts: Parts, material: float) -> Factor:
    """Return the ratio of logged effort to modelled gravity torque, averaged over the arm.

    `parts` has each joint's effort split into friction, inertia and gravity. Only the joints whose
    RMS gravity torque exceeds `material`, in N m, are included.
    """
    return common_factor([one.gravity for one in parts.values() if one.weight > material])


def _reversed_joints(parts: Parts) -> list[str]:
    """Return the names of the joints whose logged effort has the wrong sign.

    The sign is wrong if friction appears to help the motion. Reversed gravity torque is not used as
    evidence, because an arm that hangs from a ceiling would show that too.
    """
    signs = {}
    for name, one in parts.items():
        if abs(one.friction) > one.noise:
            signs[name] = np.sign(one.friction)
        elif one.gravity.uncertainty > 1 and abs(one.model.value) > 3 * one.model.uncertainty:
            signs[name] = np.sign(one.model.value)  # A link-side sensor sees inertia alone.
    all_reversed = len(signs) > 1 and max(signs.values()) < 0
    return [name for name in parts if all_reversed or signs.get(name, 1) < 0]


def _gravity_fault(parts: Parts, source: TorqueSource, constants: Mapping[str, float]) -> str:
    """Return a message on why logged effort does not match modelled gravity, or "" if it does.

    The likeliest cause is given, such as a tilted mounting, a wrong unit or the wrong URDF. `parts`
    has each joint's effort split into friction, inertia and gravity, and `constants` has the torque
    constants that were applied to that effort.
    """
    factors, material = {name: one.gravity for name, one in parts.items()}, _material_torque(parts)
    arm, (lowest, highest) = _arm_factor(parts, material), tuned.ARM_FACTORS
    scaled = not lowest < arm.value < highest and arm.differs_from(1)
    odd = {name: factors[name] for name in parts if _has_odd_size(parts, name, material)}
    if source.urdf and (cause := mounting_fault(parts.values(), suspect=scaled or bool(odd))):
        return cause
    if scaled and -tuned.FRICTION_LEAK < arm.value < 3 * arm.uncertainty:
        return (
            f"Effort carries little of the arm's weight ({abs(arm.value):.2f} times the gravity "
            "torque): gravity is already taken out of it, unless the URDF's mounting or zeros "
            "are wrong. If effort is the command to an arm that adds gravity itself, give "
            "--arm-adds-gravity. If inertia is out of effort too, fit with --effort-is-residual "
            "alone. Otherwise, record the motors' whole torque."
        )
    whole_arm = _wrong_size(f"{arm.value:.3g} times the gravity torque", factors, constants)
    if scaled and arm.value > 0:
        return whole_arm
    mismatched = [name for name, one in parts.items() if _mismatches_gravity(one, material)]
    if mismatched := mismatched or [name for name, one in odd.items() if one.value < 0]:
        return (
            f"The effort of {listed(mismatched)} does not follow the model's gravity torque. Check "
            "that the model is this arm's, with the same mounting, joint names, zeros and axes, "
            "and record with nothing picked up or touched."
        )
    if wrong := factors if scaled else odd:
        found = ", ".join(f"{one.value:.3g} times on {name}" for name, one in wrong.items())
        return _wrong_size(f"not the gravity torque's size ({found})", wrong, constants)
    # A smaller error is refused only if it is there both with and without allowing for a tool.
    errors = arm.value - 1, gain_beside_tool(list(parts.values())) - 1
    too_far = min(errors) > tuned.GAIN_TOLERANCE or max(errors) < -tuned.GAIN_TOLERANCE
    # On one joint alone, too little effort may be a counterbalance.
    witnesses = sum(map(_is_certain, factors.values())) > 1 or arm.value > 1
    return whole_arm if too_far and witnesses and arm.differs_from(1) else ""


def _has_odd_size(parts: Parts, name: str, material: float) -> bool:
    """Return whether the gravity torque in joint `name`'s effort is implausibly small or large.

    It is too small if it is far below the model's, and too large if it exceeds the model's by more
    than a payload could explain. Differences below `material`, in N m, are ignored.
    """
    gravity, weight = parts[name].gravity, parts[name].weight
    excess = (gravity.value - 1) * weight
    others = [one for other, one in parts.items() if other != name]
    payload = max([0, *((one.gravity.value - 1) * one.weight + one.unexplained for one in others)])
    heavy = gravity.value - 2 * gravity.uncertainty > tuned.ARM_FACTORS[1] and excess > 2 * payload
    light = gravity.value + gravity.uncertainty < tuned.MIN_JOINT_FACTOR
    return abs(excess) >= material and gravity.differs_from(1) and (heavy or light)


def _mismatches_gravity(one: EffortParts, material: float) -> bool:
    """Return whether a joint's effort varies with pose in a way that modelled gravity cannot fit.

    `one` is the joint's effort, split into its causes. The result is true if the torque that this
    split leaves unexplained exceeds all three of: the joint's friction, a fraction of its gravity
    torque, and the threshold `material` in N m.
    """
    share = tuned.MAX_UNEXPLAINED_WEIGHT * max(one.gravity.value, 1) * one.weight
    return one.friction != 0 and one.unexplained > max(one.friction, share, material)


def _is_certain(factor: Factor) -> bool:
    """Return whether a ratio of effort to gravity torque is precise enough to quote to the user.

    Only such a ratio is used to suggest a torque constant.
    """
    return factor.uncertainty < tuned.MAX_FACTOR_UNCERTAINTY * factor.value


def _wrong_size(found: str, factors: Mapping[str, Factor], constants: Mapping[str, float]) -> str:
    """Return the error message for wrongly scaled effort, with suggested torque constants.

    Args:
        found: The words that complete the message's first sentence, "Effort is ...".
        factors: Each joint's ratio of logged effort to modelled gravity torque, by joint name.
        constants: The torque constants that were applied to that effort, by joint name.
    """
    certain = [name for name, one in factors.items() if _is_certain(one)]
    estimates = {name: f"{constants[name] / factors[name].value:.3g}" for name in certain}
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


def mounting_fault(parts: Collection[EffortParts], *, suspect: bool) -> str:
    """Return advice if the effort shows that the base is tilted from the URDF's, or else "".

    Gravity torque is linear in the direction of gravity, so one least-squares fit finds that
    direction. Over a small motion wrong masses look like a tilt, so the tilt must fit the effort
    better than wrong masses do.

    Args:
        parts: Each joint's effort, split into friction, inertia and gravity.
        suspect: Whether the logs will be rejected anyway, because the effort is wrongly scaled. The
            tilt then need not fit better than wrong masses do.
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
    """Return the base's mounting roll and pitch in rad, preferring multiples of MOUNT_ANGLE_STEP.

    Rounded angles are returned if they fit the effort about as well as the exact ones, or are very
    close to them.

    Args:
        up: The estimated upward direction, as a unit vector in the base's frame.
        effort: The logged effort with friction and inertia removed, with shape (n,).
        basis: The gravity torque if the base's x, y or z axis pointed up, with shape (n, 3).
    """
    exact, step = np.array([math.atan2(up[1], up[2]), math.asin(-up[0])]), tuned.MOUNT_ANGLE_STEP
    roll, pitch = np.radians(step * np.round(np.degrees(exact) / step))
    roll *= not math.isclose(abs(pitch), math.pi / 2)  # On its side, any roll will do.
    way = np.array([-np.sin(pitch), np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch)])
    error, least = (projected_out(basis @ one[:, None], effort) for one in (way, up))
    as_good = root_mean_square(error) < tuned.CLEARLY_BETTER * root_mean_square(least)
    is_near = way @ up > math.cos(tuned.TILT_PRIOR)  # Identification absorbs a small tilt.
    return np.array([roll, pitch]) if as_good or is_near else exact
