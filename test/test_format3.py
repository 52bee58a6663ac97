"""Files from the release of friction format 3. Every later version must open them whole.

The arm has wrong masses and a shared motor, and its log has a layout of its own. The tables
hold what that release printed.
"""

import shutil
from pathlib import Path

import pytest

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.format import load_model
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.logs import LogReader
from support.clouds import MALLET, lever, view
from support.commands import Result, localfit
from support.drive import feed
from support.grasps import released_columns


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("fixtures") / "format3", tmp_path / "copy")


@pytest.mark.parametrize("kind", ["friction", "gate"])
def test_a_model_reads_its_layout_and_gives_what_it_gave(folder, kind):
    then = Result(0, (folder / f"{kind}.csv").read_text(), "")
    now = localfit("predict", folder / f"{kind}.npz", folder / "log.txt")
    for name in set(then.out.splitlines()[0].split(",")) - {"blame"}:
        assert now.column(name)[-1:] == pytest.approx(then.column(name), abs=1e-5, nan_ok=True)


def test_the_friction_model_keeps_what_it_identified(folder):
    localfit("export", folder / "friction.npz", "-o", folder / "exported")
    localfit("report", folder / "friction.npz", "-o", folder / "report.html")
    report = (folder / "report.html").read_text()
    assert "roll + 1.00 yaw" in report
    assert "from 4 to 3.70 ± 0.89 kg" in report


def test_its_effort_counts_as_measured(folder):
    assert not load_model(folder / "friction.npz").source.effort_is_command


def test_what_was_learned_online_still_belongs_to_its_model(folder):
    model = load_model(folder / "friction.npz")
    log = LogReader(remembered=model.layout).read(folder / "log.txt")
    corrector = Corrector(model, CorrectorSettings(learn=True))
    corrector.adaptation.learner.restore(folder / corrector.adaptation.learner.file_name)
    corrector.adaptation.learner.frozen = True
    learned = (feed(corrector, log) - feed(Corrector(model), log))[-1]
    assert learned == pytest.approx([1.072, -2.866, 0.593, 0.634, 0.601, -0.307], abs=0.001)


def test_the_store_with_a_hand_has_every_grasp_and_knows_its_part(folder):
    exported = localfit("grasps", "export", "--store", folder / "shapes.db").out
    assert released_columns(exported) == (folder / "shapes.csv").read_text().splitlines()
    localfit("grasps", "import", folder / "shapes.csv", "--store", folder / "imported.db")
    for store in ("shapes.db", "imported.db"):
        with GraspMemory(folder / store) as memory:
            found = memory.propose(view(placed := MALLET._replace(yaw=1), 20), support_height=0)
            assert (found.label, found[0].source) == ("mallet", "recalled")
            assert lever(placed, found[0]) < 0.02
