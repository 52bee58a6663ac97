"""Exports a friction model as files for the user's own controller.

The files hold the friction coefficients, the controller's settings, and a URDF with the identified
link masses and inertias.
"""

import math
import os
import re
import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from scipy.linalg import eigvals

from localfit_ros import modelfile
from localfit_ros.arrays import Floats
from localfit_ros.errors import FileError
from localfit_ros.friction.bodies import SPRING_TERMS
from localfit_ros.friction.chain import CHAIN, Chain
from localfit_ros.friction.couplings import MOTOR_TERMS
from localfit_ros.friction.curves import (
    ACCELERATION,
    COULOMB,
    OFFSET,
    POSITION,
    VELOCITY,
    VISCOUS,
    seen_range,
)
from localfit_ros.friction.format import FORMAT, save_model
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.inertia import about_centre, pseudo_inertia
from localfit_ros.urdf import robot_element

URDF, FRICTION, MODEL = "corrected.urdf", "friction.yaml", "for_corrected_urdf.npz"

_URDF_START = '<?xml version="1.0"?>\n<!-- '
_URDF_NOTE = f"""
     A controller that uses these masses needs the friction model {MODEL}.
     The model that they came from would add the same gravity error again. -->
"""
_YAML_NOTE = """
# Add to the rigid-body torque of {bodies}, while v is within fitted_speeds:
#   coulomb sign(v) + viscous v + offset + motor_inertia a.
# A joint with a spring or a cable also needs this, at rest too, while q is within fitted_positions:
#   constant + sin sin(q) + cos cos(q) + sin2 sin(2 q) + cos2 cos(2 q).
# If the base is not level, base_up is the direction opposite to gravity in the URDF's root frame.
# A shared motor's speed u is the sum of each joint's speed times its gearing. Each joint feels:
#   coulomb sign(u) + viscous u + stribeck sign(u) exp(-|u| / 0.15) + inertia du/dt.
# Units are the model's, with radians or metres, and seconds. Uncertainty is one sigma.
"""
_SEAL = re.compile(rb"From localfit export, with checksum (\w+)\.")


_INERTIA = "ixx", "ixy", "iyy", "ixz", "iyz", "izz"
_ROOM = 0.9  # Lightened links keep this share of the most inertia that is physically possible.


def export(model: FrictionModel, folder: Path, chain: Chain) -> list[Path]:
    """Write a model's friction coefficients, chain.yaml and any corrected URDF to a folder.

    `chain` holds the controller settings for chain.yaml. A model that has a URDF also gives a URDF
    with the identified masses, and a version of the model to use with that URDF.

    Returns:
        The paths of the files that were written.

    Raises:
        FileError: The folder cannot be written, or a file that would be replaced is not an unedited
            earlier export.
    """
    corrected = for_corrected_urdf(model)
    urdf = corrected.source.urdf
    note = _YAML_NOTE.format(bodies=URDF if urdf else "the controller that was logged")
    texts = {
        FRICTION: _sealed("# ", note + _friction_yaml(model)),
        CHAIN: _sealed("# ", f"\n{chain.text()}"),
    }
    if urdf:
        ElementTree.indent(robot := robot_element(urdf))
        texts[URDF] = _sealed(
            _URDF_START, f"{_URDF_NOTE}{ElementTree.tostring(robot, 'unicode')}\n"
        )
        modelfile.check_replaceable(folder / MODEL, FORMAT)
    elif (folder / URDF).exists():
        raise FileError(f"{folder} has the {URDF} of another model: choose another folder.")
    try:
        for path in (folder / name for name in texts):
            if path.exists() and not _is_untouched(path.read_bytes()):
                raise FileError(
                    f"{path} is not an unedited export: move it, or choose another folder."
                )
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write in {folder}: {error.strerror}.") from error
    # No file is replaced until all are on disk, so a full disk leaves the folder as it was.
    with ExitStack() as drafts:
        for name, text in texts.items():
            stream = drafts.enter_context(modelfile.atomic_write(folder / name))
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        if urdf:
            save_model(folder / MODEL, corrected)
    return [folder / name for name in (*texts, *[MODEL] * bool(urdf))]


def _sealed(start: str, rest: str) -> bytes:
    """Return an exported file's bytes, with a checksum that reveals any later edit.

    `start` is the text that opens a comment, such as `# `. The checksum follows in that comment,
    and then comes `rest`, the content that the checksum covers.
    """
    checksum = zlib.crc32(rest.encode())
    return f"{start}From localfit export, with checksum {checksum:x}.{rest}".encode()


def _is_untouched(text: bytes) -> bool:
    """Return whether a file still matches the checksum that an export wrote into it."""
    seal = _SEAL.search(text)
    return bool(seal and seal[1].decode() == f"{zlib.crc32(text[seal.end() :]):x}")


def _friction_yaml(model: FrictionModel) -> str:
    """Return the text of friction.yaml, which lists the model's friction coefficients.

    It covers each joint that the model corrects, each motor that two joints share, and any spring
    or tilt of the base.
    """
    joints: dict[str, Any] = {}
    for name, coefficients in model.corrected_coefficients().items():
        estimates, place = coefficients._asdict(), model.joints.index(name)
        bounds, spring = model.curves.bounds[place], model.bodies.springs[place]
        joints[name] = {term: _rounded(one.value) for term, one in estimates.items()}
        joints[name]["fitted_speeds"] = list(map(_rounded, bounds[VELOCITY]))
        if spring.any():
            # The terms can nearly cancel, so they keep more digits.
            joints[name]["spring"] = dict(zip(SPRING_TERMS, spring.round(6).tolist(), strict=True))
            joints[name]["fitted_positions"] = list(map(_rounded, seen_range(bounds[POSITION])))
        joints[name]["uncertainty"] = {
            term: _rounded(one.uncertainty) for term, one in estimates.items()
        }
    motors = [
        {
            model.joints[joint]: {"gearing": _rounded(gearing)}
            | {term.lower(): _rounded(one) for term, one in zip(MOTOR_TERMS, felt, strict=True)}
            for joint, gearing, felt in zip(
                motor["joints"], (1.0, motor["ratio"]), motor["coefficients"], strict=True
            )
        }
        for motor in model.couplings
    ]
    whole: dict[str, Any] = {"unit": model.source.unit, "joints": joints, "shared_motors": motors}
    if model.bodies.tilt.any():
        whole["base_up"] = [*map(_rounded, model.bodies.tilt), 1.0]
    return str(yaml.safe_dump(whole, default_flow_style=None, sort_keys=False, width=120))


def _rounded(number: float) -> float | None:
    """Round a number to four significant digits. One that is not finite becomes None."""
    return round(float(f"{number:.4g}"), 7) if math.isfinite(number) else None


def for_corrected_urdf(model: FrictionModel) -> FrictionModel:
    """Return a version of the model for a controller that uses the exported, corrected URDF.

    The identified masses and inertias are moved into the model's own URDF, so the model no longer
    adds torque for the errors in the original URDF.
    """
    if not model.bodies.applied.any():
        return model
    lines = model.baseline.formula.copy()  # These were fitted to the old URDF's residual.
    for name, one in model.coefficients.items():
        line = one.coulomb.value, one.viscous.value, one.offset.value
        lines[model.joints.index(name), [COULOMB, VISCOUS, OFFSET]] = line
    corrected = replace(
        model,
        source=replace(model.source, urdf=_corrected_urdf(model)),
        bodies=model.bodies.with_urdf_masses(),
        baseline=model.baseline._replace(formula=lines),
    )
    motion = model.sample_signals[:, [POSITION, VELOCITY, ACCELERATION]].swapaxes(0, 1)
    old, new = (RigidBody(str(one.source.urdf), model.joints) for one in (model, corrected))
    moved = new.torques(*motion) - old.torques(*motion)
    return replace(corrected, sample_residual=model.sample_residual - moved)


def _corrected_urdf(model: FrictionModel) -> str:
    """Return the text of the model's URDF, with the identified masses and inertias written in.

    Identification gives one total inertia for a moving joint's child link and all links that are
    rigidly attached to it. The attached links keep their URDF values, and the child link gets the
    remainder. If that remainder is physically impossible, such as a negative mass, the attached
    links are all made lighter.
    """
    robot = robot_element(str(model.source.urdf))
    body = RigidBody(str(model.source.urdf), model.joints)
    links = {link.get("name"): link for link in robot.findall("link")}
    groups = [[links[name] for name in _links_of(robot, one, body)] for one in body.body_joints]
    for own, *_ in groups:
        _set_inertial(own, np.zeros(10))
    attached = RigidBody(ElementTree.tostring(robot, "unicode"), model.joints).parameters
    identified = body.parameters + model.bodies.parameters
    for (own, *others), whole, rest in zip(groups, identified, attached, strict=True):
        excess = eigvals(pseudo_inertia(rest), pseudo_inertia(whole)).real.max()
        share = 1.0 if excess < 1 else _ROOM / excess
        _set_inertial(own, whole - share * rest)
        for link in others if share < 1 else ():
            for part in link.findall("inertial/mass") + link.findall("inertial/inertia"):
                part.attrib = {key: _text(share * float(value)) for key, value in part.items()}
    return ElementTree.tostring(robot, "unicode")


def _links_of(robot: ElementTree.Element, joint: str, body: RigidBody) -> list[str]:
    """Return the names of a joint's child link, and then of all links rigidly attached to it.

    A joint that `body` does not treat as moving counts as rigid.
    """
    ends = {
        one.get("name"): [
            part.get("link", "") for tag in ("parent", "child") for part in one.findall(tag)
        ]
        for one in robot.findall("joint")
    }
    found = [ends[joint][1]]
    for link in found:
        found += [
            child
            for name, (parent, child) in ends.items()
            if parent == link and name not in body.body_joints
        ]
    return found


def _set_inertial(link: ElementTree.Element, parameters: Floats) -> None:
    """Replace a URDF link's <inertial> element with one that is built from `parameters`.

    The ten parameters are the mass, three first moments, and six inertias about the link's origin.
    """
    mass, centre, inertia = about_centre(parameters)
    inertial = link.find("inertial")
    if inertial is None:
        inertial = ElementTree.SubElement(link, "inertial")
    inertial[:] = [
        ElementTree.Element("origin", xyz=" ".join(map(_text, centre)), rpy="0 0 0"),
        ElementTree.Element("mass", value=_text(mass)),
        ElementTree.Element("inertia", dict(zip(_INERTIA, map(_text, inertia), strict=True))),
    ]


def _text(number: float) -> str:
    """Format a number for a URDF attribute."""
    return f"{number:.12g}"
