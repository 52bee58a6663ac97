import pytest

from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.model import TorqueSource
from support.arms import URDF, make_log


@pytest.mark.parametrize("commanded", [False, True])
def test_a_model_remembers_whether_its_effort_was_the_command(tmp_path, commanded):
    source = TorqueSource(URDF, effort_is_command=commanded)
    save_model(tmp_path / "friction.npz", fit_friction([make_log(seconds=20)], source))
    assert load_model(tmp_path / "friction.npz").source.effort_is_command is commanded
