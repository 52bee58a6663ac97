import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from localfit_ros.grasp.store import GraspStore
from localfit_ros.logs import write_bag
from support.arms import make_log, save_csv
from support.commands import localfit
from support.damage import try_damage
from support.grasps import BOXES, picks

TRIALS = int(os.environ.get("LOCALFIT_DAMAGE_TRIALS", "24"))


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield lambda path, *command: pool.submit(try_damage, path, command, TRIALS).result()


@pytest.fixture
def files(tmp_path, arm_files):
    log = make_log(1, 5)
    write_bag(tmp_path / "bag", log)
    with GraspStore(tmp_path / "grasps.db", BOXES) as store:
        store.add(picks(8, 5))
    localfit("grasps", "export", "--store", store.path, "-o", tmp_path / "grasps.csv")
    models = {
        name: shutil.copy(getattr(arm_files, name), tmp_path / name)
        for name in ("friction", "gate")
    }
    return models | {
        "store": store.path,
        "grasps": tmp_path / "grasps.csv",
        "bag": next((tmp_path / "bag").glob("*.mcap")),
        "log": save_csv(tmp_path / "log.csv", log),
    }


def refused(result, path):
    last = result.err.splitlines()[-1] if result.err else ""
    return result.status == 1 and last.startswith("Error: ") and path.name in last


@pytest.mark.parametrize(
    ("model", "data"), [("friction", "log"), ("gate", "log"), ("store", "grasps")]
)
def test_a_damaged_model_or_store_is_refused_or_gives_the_same_answers(capped, files, model, data):
    whole, *results = capped(files[model], "predict", files[model], files[data])
    assert whole.status == 0
    assert [one for one in results if one != whole and not refused(one, files[model])] == []


@pytest.mark.parametrize(
    ("model", "data"),
    [("friction", "log"), ("friction", "bag"), ("gate", "bag"), ("store", "grasps")],
)
def test_a_damaged_input_is_refused_or_answered_row_by_row(capped, files, model, data):
    """These formats have no checksum, so a changed digit is another valid file."""
    whole, *results = capped(files[data], "predict", files[model], files[data])
    for result in (one for one in results if not refused(one, files[data])):
        assert result.status == 0, result.err
        assert result.out.splitlines()[0] == whole.out.splitlines()[0]
        assert len(result.out.splitlines()) <= len(whole.out.splitlines()) + 8
        assert "nan" not in result.out
