import pytest

from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.format import load_model, save_model
from localfit_ros.friction.model import TorqueSource
from support.arms import URDF, make_log
from support.bags import BagBuilder
from support.commands import localfit


@pytest.mark.parametrize("commanded", [False, True])
def test_a_model_remembers_whether_its_effort_was_the_command(tmp_path, commanded):
    source = TorqueSource(URDF, effort_is_command=commanded)
    save_model(tmp_path / "friction.npz", fit_friction([make_log(seconds=20)], source))
    assert load_model(tmp_path / "friction.npz").source.effort_is_command is commanded


@pytest.mark.parametrize(
    ("fields", "commanded"),
    [(["output"], True), (["feedback"], False), (["output", "feedback"], False)],
)
def test_effort_is_a_command_only_if_every_bag_has_the_controllers_output(
    tmp_path, arm_files, fields, commanded
):
    bags = []
    for seed, field in enumerate(fields):
        log, recording = make_log(seed, 20, rate=50), BagBuilder()
        for time, *motion, effort in zip(
            log.time, log.position, log.velocity, log.effort, strict=True
        ):
            points = {"feedback": motion}
            points[field] = *points.get(field, ((), ())), effort
            recording.controller_state(time, list(log.joints), points)
        bags.append(recording.save(tmp_path / field))
    options = "--urdf", arm_files.urdf, "--topic", "/arm/controller_state"
    localfit("fit", "friction", *bags, *options, "-o", tmp_path / "friction.npz")
    assert load_model(tmp_path / "friction.npz").source.effort_is_command is commanded
