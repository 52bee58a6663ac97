"""Writes the identified bodies into a URDF, and adapts the friction model to that URDF."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.curves import ACCELERATION, COULOMB, OFFSET, POSITION, VELOCITY, VISCOUS
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.inertia import about_centre, is_possible
from localfit_ros.urdf import robot_element

_INERTIA = "ixx", "ixy", "iyy", "ixz", "iyz", "izz"
_SHARES = np.geomspace(1, 1e-7, 150)  # The shares of its mass that an attached link may keep.


def for_corrected_urdf(model: FrictionModel) -> FrictionModel:
    """Return the model for a controller that already uses the identified bodies.

    Its URDF has those bodies in it, so it no longer corrects their torque.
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
    """Return the URDF with each body's change applied to the link that its joint moves.

    Links that are attached to that one keep their inertia, unless what is left would be
    impossible. Then they are all made lighter.
    """
    robot = robot_element(str(model.source.urdf))
    body = RigidBody(str(model.source.urdf), model.joints)
    links = {link.get("name"): link for link in robot.findall("link")}
    groups = [[links[name] for name in _links_of(robot, one, body)] for one in body.body_joints]
    for own, *_ in groups:
        _set_inertial(own, np.zeros(10))
    attached = RigidBody(ElementTree.tostring(robot, "unicode"), model.joints).parameters()
    identified = body.parameters() + model.bodies.parameters
    for (own, *others), whole, rest in zip(groups, identified, attached, strict=True):
        share = next((share for share in _SHARES if is_possible(whole - share * rest)), 0.0)
        _set_inertial(own, whole - share * rest)
        for link in others if share < 1 else ():
            for part in link.findall("inertial/mass") + link.findall("inertial/inertia"):
                part.attrib = {key: _text(share * float(value)) for key, value in part.items()}
    return ElementTree.tostring(robot, "unicode")


def _links_of(robot: ElementTree.Element, joint: str, body: RigidBody) -> list[str]:
    """Return the name of the link that a joint moves, and then of all that move with it."""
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
    """Replace a link's inertial element with one that has these ten parameters."""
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
