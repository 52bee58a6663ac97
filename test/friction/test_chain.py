from dataclasses import replace

import numpy as np
import pytest
import yaml

from localfit_ros.errors import LocalfitError
from localfit_ros.friction.chain import chain_for, read_chain
from localfit_ros.friction.format import save_model
from support.arms import JOINTS
from support.commands import localfit, refusal, with_room_for


@pytest.fixture
def export(friction_model, tmp_path):
    save_model(tmp_path / "friction.npz", friction_model)
    return "export", tmp_path / "friction.npz", "-o", tmp_path


def test_each_joint_is_commanded_through_its_own_interface_with_its_own_limit(
    friction_model, tmp_path
):
    model = replace(friction_model, highest_limit=np.array([50.0, 10.0]))
    text = chain_for(model, tmp_path, "arm", ["elbow", "y", "shoulder"], rigid_body=False).text()
    controller, adder = (
        yaml.safe_load(text)[f"/**/{one}"]["ros__parameters"] for one in ("arm", "friction_adder")
    )
    assert controller["command_joints"] == [f"friction_adder/{one}" for one in controller["joints"]]
    assert (adder["joints"], adder["max_torque"]) == (["elbow", "y", "shoulder"], [10, 0, 50])
    assert '"y"' in text


def test_a_live_controller_keeps_its_order_and_must_have_the_same_joints(friction_model, tmp_path):
    chain = chain_for(friction_model, tmp_path, "arm", JOINTS, rigid_body=True)
    chain.adder["max_torque"] = [50, 10]
    assert chain.correction_parameters(["elbow", "shoulder"])["correction.max_torque"] == [10, 50]
    with pytest.raises(LocalfitError, match="--joints elbow,shoulder,wrist"):
        chain.correction_parameters(["elbow", "shoulder", "wrist"])


def test_a_urdf_with_no_effort_limit_still_gives_clamps_that_hold_the_arm(friction_model, tmp_path):
    model = replace(friction_model, highest_limit=np.full(2, np.inf), largest_effort=1.0)
    chain = chain_for(model, tmp_path, "arm", JOINTS, rigid_body=True)
    assert 26 < chain.adder["max_torque"][0] < 60  # The arm held level takes 25.5 N m.


def test_export_adds_no_gravity_unless_asked(export, tmp_path):
    localfit(*export)
    node = read_chain(tmp_path / "chain.yaml").node
    assert (node["add_rigid_body"], node["model"]) == (
        False,
        str(tmp_path / "for_corrected_urdf.npz"),
    )
    localfit(*export, "--add-rigid-body", "--controller", "arm")
    chain = read_chain(tmp_path / "chain.yaml")
    assert (chain.node["add_rigid_body"], chain.node["model"]) == (True, str(export[1]))
    assert (node["correct_gravity"], chain.node["correct_gravity"]) == ("auto", True)
    assert chain.node["controller_state_topic"] == "arm/controller_state"


@pytest.mark.parametrize(
    "words", [("--controller", "my arm"), ("--joints", "elbow,elbow"), ("--joints", "knee")]
)
def test_export_refuses_bad_names_and_writes_nothing(export, tmp_path, words):
    assert words[1].split(",")[0] in refusal(*export, *words)
    assert [path.name for path in tmp_path.iterdir()] == ["friction.npz"]


@pytest.mark.parametrize("text", ["", "[", "a: 1", "- a", "/**: {ros__parameters: {}}"])
def test_another_file_is_refused(tmp_path, text):
    (tmp_path / "other.yaml").write_text(text)
    with pytest.raises(LocalfitError, match="is not a chain"):
        read_chain(tmp_path / "other.yaml")


@pytest.mark.parametrize("room", [100, 5000])  # Bytes: too few for any file, or for the model.
@pytest.mark.parametrize("earlier", [False, True])
def test_on_a_full_disk_export_changes_nothing_and_says_why(export, tmp_path, room, earlier):
    if earlier:
        localfit(*export)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ended = with_room_for(room, [*export, "--controller", "other"], killed=False)
    assert (ended.returncode, "Cannot write" in ended.stderr) == (1, True)
    assert "Traceback" not in ended.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
