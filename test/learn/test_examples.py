import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_demonstrations_reach_the_goal_only_from_within_the_training_data(capsys):
    *_, known, unknown = run("demonstrations.py", capsys)
    assert int(re.search(r"ended (\d+) mm", known)[1]) < 30
    assert "stopped at step 0" in unknown


def test_pick_plans_are_reused_for_known_poses_only(capsys):
    flat, on_its_side, upturned = run("pick_plans.py", capsys)
    assert "pick from above" in flat
    assert "pick by the rim" in on_its_side
    assert "plan afresh" in upturned
