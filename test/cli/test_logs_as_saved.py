"""A log in its maker's form gives what the clean log gives."""

import numpy as np
import pytest

from localfit_ros.friction.format import load_model
from localfit_ros.gate.format import load_gate
from support import arms
from support.bags import BagBuilder
from support.commands import localfit, refusal
from support.data import shared

OWN = "--layout", "time=t,position=q[{}],velocity=dq[{}],effort=tau[{}]"
UNITS = "--time-unit", "ms", "--degrees"


def save_as_maker(path, log):
    columns = [1000 * log.time, np.degrees(log.position), np.degrees(log.velocity), log.effort]
    header = "t q[0] q[1] dq[0] dq[1] tau[0] tau[1]"
    np.savetxt(path, np.column_stack(columns), header=header)
    return path


def corrections(*words):
    return localfit("predict", *words).column("elbow/correction")


def test_a_model_remembers_its_layout_for_files_that_have_it(tmp_path, arm_files):
    fitted, model = save_as_maker(tmp_path / "a.txt", arms.make_log(0)), tmp_path / "f.npz"
    localfit("fit", "friction", fitted, "--urdf", arm_files.urdf, "-o", model, *OWN, *UNITS)
    saved, clean = save_as_maker(tmp_path / "b.txt", arms.make_log(7, 20)), arm_files.log
    assert max(expected := corrections(model, clean)) > 3
    assert corrections(model, saved) == pytest.approx(expected, abs=1e-6)
    assert "--time-unit ms --degrees" in localfit("evaluate", model, saved, "--check").err


def test_a_gate_remembers_its_layout_and_which_joint_is_which(tmp_path, arm_files):
    saved, gate = save_as_maker(tmp_path / "a.txt", arms.make_log(7, 20)), tmp_path / "g.npz"
    chosen = "--urdf", arm_files.urdf, "--joints", "elbow"
    localfit("fit", "gate", saved, "-o", gate, *chosen, *OWN, *UNITS)
    ours, clean = (
        localfit("predict", gate, log).column("distance") for log in (saved, arm_files.log)
    )
    assert ours == pytest.approx(clean, abs=1e-9)
    assert max(clean) < 0.05


def test_remembered_degrees_are_not_forced_on_radians(tmp_path, arm_files):
    log, gate = arms.make_log(0), tmp_path / "g.npz"
    log.position[:] = np.degrees(log.position)
    localfit("fit", "gate", arms.save_csv(tmp_path / "a.csv", log), "-o", gate, "--degrees")
    assert "--degrees or --radians" in refusal("predict", gate, arm_files.log)
    assert np.mean(localfit("predict", gate, arm_files.log, "--radians").column("familiar")) > 0.5


def test_the_suggested_layout_can_be_pasted(tmp_path, arm_files):
    saved = save_as_maker(tmp_path / "b.txt", arms.make_log(7, 20))
    said = refusal("predict", arm_files.friction, saved)
    options = said.partition("add it: ")[2].replace("'", "").split()
    expected = corrections(arm_files.friction, arm_files.log)
    assert corrections(arm_files.friction, saved, *options) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("spell", [str.upper, lambda header: header.replace(",", ",left_")])
def test_joints_may_differ_by_case_or_a_prefix(tmp_path, arm_files, spell):
    header, rest = arm_files.log.read_text().split("\n", 1)
    (log := tmp_path / "log.csv").write_text(f"{spell(header)}\n{rest}")
    assert corrections(arm_files.friction, log) == corrections(arm_files.friction, arm_files.log)
    localfit("fit", "friction", log, "--urdf", arm_files.urdf, "-o", tmp_path / "f.npz")
    assert load_model(tmp_path / "f.npz").joints == arms.JOINTS


def test_a_model_from_a_bag_has_the_names_that_the_arm_publishes(tmp_path, arm_files):
    bag = BagBuilder().log(arms.make_log(0, 20), "left_").save(tmp_path / "run")
    localfit("fit", "friction", bag, "--urdf", arm_files.urdf, "-o", tmp_path / "f.npz")
    assert load_model(tmp_path / "f.npz").joints == ("left_shoulder", "left_elbow")


def test_the_urdf_comes_from_the_arms_own_namespace_in_the_bag(tmp_path):
    bag = BagBuilder().log(arms.make_log(0, 20), topic="/cell/a/joint_states")
    bag.description(arms.LOADED, "/cell/b/robot_description")
    bag.description(arms.LOADED, "/robot_description")
    bag.description(arms.URDF.replace("revolute", "continuous"), "/cell/a/robot_description")
    path = bag.save(tmp_path / "run")
    assert "/cell/a/robot_d" in localfit("fit", "friction", path, "-o", tmp_path / "f.npz").out
    assert '<mass value="3"' in load_model(tmp_path / "f.npz").source.urdf
    localfit("fit", "gate", path, "-o", tmp_path / "g.npz")
    assert load_gate(tmp_path / "g.npz").space.continuous == list(arms.JOINTS)


def test_bags_that_describe_different_robots_need_a_urdf(tmp_path):
    bags = [BagBuilder().log(arms.make_log(0, 5)) for _ in range(2)]
    for number, (bag, urdf) in enumerate(zip(bags, (arms.URDF, arms.LOADED), strict=True)):
        bag.description(urdf)
        bag.save(tmp_path / str(number))
    said = refusal("fit", "friction", tmp_path / "0", tmp_path / "1", "-o", tmp_path / "f.npz")
    assert "different robots" in said


def test_units_are_not_for_bags(tmp_path, arm_files):
    assert "for CSV logs" in refusal("predict", arm_files.gate, tmp_path, "--degrees")


def test_the_kinovas_log_as_saved_gives_the_predictions_of_the_converted_one(tmp_path):
    folder, model = shared("kinova"), tmp_path / "f.npz"
    runs = folder.glob("train_*.csv")
    localfit("fit", "friction", *runs, "--urdf", folder / "gen3.urdf", "-o", model)
    layout = "time=Time,position=Position{},velocity=Velocity{},effort=TorqueCur{}"
    saved = model, folder / "test_as_saved.csv", "--layout", layout
    expected = localfit("predict", model, folder / "test.csv").out
    assert localfit("predict", *saved, "--time-unit", "ms").out == expected
    assert "--time-unit ms" in refusal("predict", *saved)
