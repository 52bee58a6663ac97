import math
import re

import pinocchio
import pytest

from localfit_ros.errors import FileError
from localfit_ros.friction.format import load_model
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.urdf import moving_joints, parse_urdf, read_urdf
from support import arms
from support.commands import localfit
from support.data import shared
from support.urdfs import chain, joint, robot


@pytest.mark.parametrize("limit", [None, 0, -1, "nan", "inf", "-inf"])
def test_a_limit_that_is_not_positive_is_not_given(limit):
    one = moving_joints(robot(joint("a", velocity=limit, effort=limit)))["a"]
    assert one.speed == one.effort == math.inf


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (None, None, (-math.inf, math.inf, 0)),
        (None, 2, (0, 2, 1)),
        (1, "inf", (1, math.inf, 1)),
        (0, 0, (0, 0, 0)),
    ],
)
def test_position_limits(lower, upper, expected):
    one = moving_joints(robot(joint("a", lower=lower, upper=upper)))["a"]
    assert (one.lower, one.upper, one.middle) == expected


def test_ancestors_reach_through_fixed_joints():
    urdf = robot(joint("c", "flange"), chain("a b"), joint("flange", "b", "fixed"))
    assert moving_joints(urdf)["c"].ancestors == ("a", "b")


def test_a_loop_of_joints_is_refused(tmp_path):
    (tmp_path / "loop.urdf").write_text(robot(joint("a", "b"), joint("b", "a")))
    with pytest.raises(FileError, match="part of a loop"):
        read_urdf(tmp_path / "loop.urdf")


def with_part(part):
    return arms.URDF.replace("</robot>", f"{part}</robot>")


AS_SAVED = {
    "a default namespace": arms.URDF.replace("<robot", '<robot xmlns="http://www.ros.org"'),
    "a line before the declaration": f'\n<?xml version="1.0"?>\n{arms.URDF}',
    "dashes in a comment": with_part("<!------- wrist -- <joint> ------->"),
    "an undeclared prefix": with_part('<gazebo><fdir1 gz:expressed_in="base"/></gazebo>'),
    "a bare ampersand": with_part('<gazebo note="R&D, a < b">this & that</gazebo>'),
    "no space between attributes": arms.URDF.replace('" upper="', '"upper="'),
    "leftovers of xacro": with_part(
        "<ros2_control><param>${2*pi} $(find x)</param></ros2_control>"
    ),
    "a stray include": with_part('<xacro:include filename="$(find gone)/colours.xacro"/>'),
    "a second limit": arms.URDF.replace("</joint>", '<limit effort="1" velocity="1"/></joint>'),
    "something after the robot": f"{arms.URDF}\n<gazebo/>",
    "a licence and a doctype": f"<!-- Licence -->\n<!DOCTYPE robot>{arms.URDF}<!-- \xe9 -->",
}


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("case", AS_SAVED)
def test_what_pinocchio_loads_is_the_same_arm(tmp_path, case, encoding):
    (path := tmp_path / "arm.urdf").write_text(AS_SAVED[case], encoding)
    assert pinocchio.buildModelFromUrdf(str(path)).nv == 2
    assert_is_the_arm(read_urdf(path))


def assert_is_the_arm(urdf):
    assert moving_joints(urdf) == moving_joints(arms.URDF)
    ours, clean = (RigidBody(one, arms.JOINTS).parameters for one in (urdf, arms.URDF))
    assert (ours == clean).all()


def test_a_prefix_is_kept_for_the_program_that_reads_it():
    assert 'gz:expressed_in="base"' in parse_urdf(AS_SAVED["an undeclared prefix"], "arm")


@pytest.mark.parametrize("end", ["<!-- never closed </robot>", "<link>", ""])
def test_a_file_that_is_cut_short_is_refused_with_its_line(tmp_path, end):
    (path := tmp_path / "arm.urdf").write_text(arms.URDF.replace("</robot>", end))
    with pytest.raises(FileError, match=r"not a valid URDF: .* on line \d"):
        read_urdf(path)


@pytest.mark.parametrize("mass", ["3,87", "nan", "inf", "3 kg", "3 4", "3_0", "-3", "1e999"])
def test_a_mass_that_pinocchio_would_drop_is_refused(mass):
    with pytest.raises(FileError, match=f"mass of 'lower'.*'{mass}'"):
        parse_urdf(arms.URDF.replace('value="3"', f'value="{mass}"'), "arm")


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ('value="3"', 'value=""', "mass of 'lower', value is missing"),
        ('<mass value="3"/>', "<mass>3</mass>", "mass of 'lower', value is missing"),
        ('<mass value="3"/>', "", "'lower' has an <inertia> but no <mass>"),
        ('ixy="0"', "", "inertia of 'upper', ixy is missing"),
        ('ixx="0.05"', 'ixx="nan"', "inertia of 'upper', ixx is 'nan'"),
        ('"0 0 0.2"', '"0 0.2"', "origin of 'upper', xyz is '0 0.2'; give three numbers"),
        ('"0 0 0.2"', '"0 0 0.2" rpy=""', "origin of 'upper', rpy is missing"),
        ('"0 0 0.4"', '"0, 0, 0.4"', "origin of 'shoulder', xyz is '0, 0, 0.4'"),
        ('"0 1 0"', '"0 0 0"', "axis of 'shoulder' is '0 0 0'"),
        ('<axis xyz="0 1 0"/>', "<axis/>", "axis of 'shoulder', xyz is missing"),
        ('lower="-3"', 'lower="-3,0"', "limit of 'shoulder', lower is '-3,0'"),
    ],
)
def test_any_other_unusable_number_is_refused_with_its_link_or_joint(clean, typed, cause):
    with pytest.raises(FileError, match=cause):
        parse_urdf(arms.URDF.replace(clean, typed), "arm")


@pytest.mark.parametrize("space", [" ", "&#9;", "&#10;", "\N{NO-BREAK SPACE}"])
def test_white_space_around_numbers_changes_nothing(space):
    def padded(attribute):
        return '="' + space + attribute[1].replace(" ", space) + space + '"'

    assert_is_the_arm(parse_urdf(re.sub(r'="([-\d. ]+)"', padded, arms.URDF), "arm"))


def test_the_unused_axis_of_a_fixed_joint_is_not_checked():
    flange = joint("flange", "a", "fixed", inner='<axis xyz="0 0 0"/>')
    assert list(moving_joints(parse_urdf(robot(joint("a"), flange), "arm"))) == ["a"]


@pytest.mark.parametrize(
    "changes",
    [
        {'velocity="3"': 'velocity="-1"', 'effort="100"': 'effort="-1"'},
        {
            'effort="100"': 'effort="inf"',
            'effort="inf"': 'effort="nan"',
            'lower="-3"': 'lower="nan"',
            "</joint>": '<dynamics friction="-1" damping="-1"/></joint>',
        },
    ],
    ids=["negative limits", "infinite and NaN limits, and negative friction"],
)
def test_an_arm_with_no_limit_is_fitted(tmp_path, arm_files, changes):
    urdf = arms.URDF
    for clean, typed in changes.items():
        assert clean in urdf
        urdf = urdf.replace(clean, typed, 1 if "nan" in typed else -1)  # NaN on one joint only.
    (path := tmp_path / "arm.urdf").write_text(urdf)
    localfit("fit", "friction", arm_files.log, "--urdf", path, "-o", tmp_path / "model.npz")
    coulomb = load_model(tmp_path / "model.npz").coefficients["elbow"].coulomb.value
    assert 2 < coulomb < 3.5


def test_a_makers_urdf_loads():
    assert len(moving_joints(read_urdf(shared("kinova/gen3_2f85.urdf")))) > 7


XACRO = arms.URDF.replace('"two">', '"two" xmlns:xacro="http://ros.org/wiki/xacro"><HEAD/>')


def test_xacro_is_expanded_with_its_includes(tmp_path):
    (tmp_path / "masses.xacro").write_text(
        '<robot xmlns:xacro="http://ros.org/wiki/xacro">'
        '<xacro:property name="m" value="2"/></robot>'
    )
    text = XACRO.replace("<HEAD/>", '<xacro:include filename="masses.xacro"/>')
    (path := tmp_path / "arm.urdf.xacro").write_text(text.replace('value="4"', 'value="${2*m}"'))
    assert_is_the_arm(read_urdf(path))


def test_xacro_that_needs_an_argument_names_it(tmp_path):
    text = XACRO.replace("<HEAD/>", "").replace('value="4"', 'value="$(arg heavy)"')
    (path := tmp_path / "arm.xacro").write_text(text)
    with pytest.raises(FileError, match=r"heavy.*NAME:=VALUE"):
        read_urdf(path)
