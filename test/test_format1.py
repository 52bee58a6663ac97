"""Files as the first release wrote them. Every later version must open them whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from localfit_ros import modelfile
from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.online.format import load_checkpoint, save_checkpoint
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.gate.format import load_gate, save_gate
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.urdf import moving_joints
from support.arms import HOME, JOINTS, make_log, stribeck
from support.commands import localfit
from support.drive import Drive, feed
from support.grasps import BOX, at, released_columns

SPEED = np.array([0.5, -0.3])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("fixtures") / "format1", tmp_path / "copy")


def settled(corrector):
    for step in range(100):
        corrector.set_reference(JOINTS, HOME, SPEED)
        corrector.step(1 + step / 100, JOINTS, HOME, SPEED)
    return corrector.latest.effort


def test_the_store_has_every_grasp_and_takes_more(folder):
    exported = localfit("grasps", "export", "--store", folder / "grasps.db").out
    assert released_columns(exported) == (folder / "grasps.csv").read_text().splitlines()
    with GraspMemory(folder / "grasps.db") as memory:
        assert len(memory.index) == 120
        assert len(memory.store.forgotten()) == 10
        assert [vote.holds for vote in memory.predict_hold(BOX, [at(0), at(0.05)])] == [True, False]
        memory.record(at(0), True, BOX)
        assert len(memory.store) == 121


def test_the_export_imports(folder):
    imported = localfit("grasps", "import", folder / "grasps.csv", "--store", folder / "new.db")
    assert "Added 120 of 120" in imported.err


def test_the_friction_model_corrects_and_is_reported_on(folder):
    corrector = Corrector(load_model(folder / "friction.npz"))
    assert settled(corrector) == pytest.approx(stribeck(SPEED), abs=0.1)
    localfit("report", folder / "friction.npz", "-o", folder / "report.html")


def test_with_a_reference_the_friction_model_gives_what_it_gave(folder):
    corrector = Corrector(load_model(folder / "friction.npz"))
    outputs = feed(corrector, make_log(7, 10))
    released = [3.462081, -3.124943, 3.001044, -2.853473, 3.489405, 3.488326, -3.133407, 2.969853]
    assert outputs[[100, 300, 500, 800]].ravel() == pytest.approx(released, abs=1e-5)
    assert not Drive(corrector.model).run(1, (0.0, 0.0)).any()


def test_the_friction_model_is_exported(folder):
    localfit("export", folder / "friction.npz", "-o", folder)
    assert yaml.safe_load((folder / "friction.yaml").read_text())["joints"]["elbow"]["coulomb"] > 2


def test_what_was_learned_online_still_belongs_to_its_model(folder):
    corrector = Corrector(load_model(folder / "friction.npz"), CorrectorSettings(learn=True))
    corrector.adaptation.learner.restore(folder / corrector.adaptation.learner.file_name)
    learned = settled(corrector) - stribeck(SPEED)
    assert learned == pytest.approx([-1.26, -0.53], abs=0.02)  # As when it was written.


def test_the_gate_judges_as_it_did(folder):
    gate = load_gate(folder / "gate.npz")
    verdicts = gate.check_rows(np.array([HOME, (0.6, -2.5)]))
    assert [verdict.familiar for verdict in verdicts] == [True, False]
    assert (gate.limit, verdicts[1].distance) == pytest.approx((0.0574, 2.3388), abs=1e-4)


def test_a_friction_model_of_format_1_gets_what_format_2_added(folder):
    path = folder / "friction.npz"
    with modelfile.opened(path) as (header, arrays):
        header["notes"] = ["run.csv: elbow: logged velocity is missing, so speed is taken from ..."]
        mimic = """<link name="cam"/><joint name="cam" type="continuous"><mimic joint="elbow"/>
        <parent link="lower"/><child link="cam"/></joint></robot>"""
        header["source"]["urdf"] = header["source"]["urdf"].replace("</robot>", mimic)
    modelfile.save(path, modelfile.Format("friction", 1), header, arrays)
    save_model(path, load_model(path))
    model = load_model(path)
    assert list(model.speed_from_position) == [False, True]
    assert list(model.highest_limit) == [50, 50]
    assert 20 < model.largest_effort < 50
    assert not moving_joints(model.source.urdf)["cam"].mimics


def test_files_are_written_under_the_names_that_were_released(folder, tmp_path):
    learned = next(folder.glob("learned-*"))
    save_model(tmp_path / "friction.npz", load_model(folder / "friction.npz"))
    save_gate(tmp_path / "gate.npz", load_gate(folder / "gate.npz"))
    save_checkpoint(tmp_path / learned.name, load_checkpoint(learned))
    for name in ("friction.npz", "gate.npz", learned.name):
        with modelfile.opened(folder / name) as old, modelfile.opened(tmp_path / name) as new:
            kept = {key: value for key, value in old[0].items() if key not in ("format", "period")}
            if "source" in kept:  # Format 4 added an entry to it.
                kept["source"] = kept["source"] | {
                    "effort_is_command": False,
                    "gravity_built_in": False,
                }
            assert kept == {key: new[0][key] for key in kept}
            np.testing.assert_equal(old[1], {key: new[1][key] for key in old[1]})


@pytest.mark.parametrize("change", ["none", "a note", "a note, and later sorted"])
def test_a_table_that_was_imported_adds_nothing_and_its_forgotten_rows_stay_out(folder, change):
    """The store has this table's boxes, and has forgotten its cups."""
    table, store = folder / "imported.csv", folder / "imported.db"
    header, *rows = table.read_text().splitlines()
    if change != "none":
        rows[5] += "wet"
    for order in (1, -1) if "sorted" in change else (1,):
        table.write_text("\n".join([header, *rows[::order]]))
        said = localfit("grasps", "import", table, "--store", store).err
        assert "Added 0 of 12" in said
        assert "Left out 4 grasps that have been forgotten" in said


def test_a_table_that_format_1_imported_can_be_corrected(folder):
    table, store = folder / "imported.csv", folder / "imported.db"
    table.write_text(table.read_text().replace("box", "carton"))
    assert "Added 0 of 12" in localfit("grasps", "import", table, "--store", store, "--update").err
    with GraspMemory(store) as memory:
        assert list(memory.index.outcomes.labels) == ["carton"] * 8
