import json

import numpy as np
import pytest

from localfit_ros.grasp.outcomes import COLUMNS
from localfit_ros.grasp.store import GraspStore
from support.commands import localfit, refusal
from support.grasps import picks

TABLE = "part,size,offset,dropped\ncup,1,0,no\ncup,1,4,yes\nbox,3,0,no\nbox,3,,no\n"
IMPORT = "--outcome", "dropped", "--failure", "--group", "part"


def contents(path):
    with GraspStore(path) as store:
        return store.read()[0]


def make_store(path, outcomes):
    with GraspStore(path, outcomes.schema) as store:
        store.add(outcomes)
    return path


@pytest.fixture
def store(tmp_path):
    return tmp_path / "grasps.db"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "picks.csv").write_text(TABLE)
    return tmp_path / "picks.csv"


def test_a_table_is_imported_once_and_its_bad_rows_are_counted(store, table):
    features = "--object-features", "size", "--grasp-features", "off*"
    first = localfit("grasps", "import", table, "--store", store, *IMPORT, *features)
    assert "skipped 1 rows" in first.err
    assert "line 5" in first.err
    assert "Added 0 of 3" in localfit("grasps", "import", table, "--store", store, *IMPORT).err
    outcomes = contents(store)
    assert (outcomes.held.tolist(), outcomes.schema.grasp_features) == ([1, 0, 1], ["offset"])


def test_a_store_predicts_and_is_scored_with_the_columns_of_its_import(store, table):
    localfit("grasps", "import", table, "--store", store, *IMPORT)
    predicted = localfit("predict", store, table)
    assert predicted.out.startswith("hold_probability,holds,familiar")
    assert (predicted.column("holds"), predicted.column("familiar")) == ([1, 0, 1, 0], [1, 1, 1, 0])
    scored = localfit("evaluate", store, table, "--json")
    assert json.loads(scored.out)["results"][0]["accuracy"] == 1
    assert "flatters" in scored.err


def test_a_bad_import_changes_nothing(store, table, tmp_path):
    assert "--outcome" in refusal("grasps", "import", table, "--store", store)
    assert not store.exists()
    localfit("grasps", "import", table, "--store", store, *IMPORT)
    before = store.read_bytes()
    (tmp_path / "more.csv").write_text(TABLE.replace("cup", "mug"))
    (tmp_path / "typo.csv").write_text(TABLE.replace("size", "sise"))
    both = tmp_path / "more.csv", tmp_path / "typo.csv"
    assert "'size'" in refusal("grasps", "import", *both, "--store", store, *IMPORT)
    assert store.read_bytes() == before


def test_export_and_import_round_trip_everything_and_text_stays_text(store, tmp_path):
    outcomes = picks(4, 3)
    outcomes.labels[:] = ["<b>x</b>", "a'b", "=1+1", "007", "", 'say "hi", ü'] * 2
    make_store(store, outcomes)
    described = "--gripper", "=2F", "--link", "tool0", "--half-turn-symmetric"
    localfit("grasps", "init", "--store", store, "--grasp-features", "time,=1+1", *described)
    localfit("grasps", "export", "--store", store, "-o", tmp_path / "all.csv")
    assert ",=" not in (tmp_path / "all.csv").read_text().replace('"', "")
    localfit("grasps", "import", tmp_path / "all.csv", "--store", tmp_path / "copy.db")
    original, copy = contents(store), contents(tmp_path / "copy.db")
    assert copy.schema == original.schema
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(copy, name), getattr(original, name))


def test_merging_adds_each_grasp_once_and_brings_back_nothing_forgotten(store, tmp_path):
    left = make_store(tmp_path / "left.db", picks(2, 3))
    right = make_store(tmp_path / "right.db", picks(3, 3, seed=1))
    localfit("grasps", "merge", left, "--store", right)
    localfit("grasps", "merge", left, right, "--store", store)
    assert len(contents(store)) == 15
    with GraspStore(store) as opened:
        opened.forget(label="box 2")
    assert "Added 0 " in localfit("grasps", "merge", right, "--store", store).err
    localfit("grasps", "merge", right, store, "--store", tmp_path / "new.db")
    assert set(contents(tmp_path / "new.db").labels) == {"box 0", "box 1"}


def test_another_grippers_store_is_not_merged(store, tmp_path):
    localfit("grasps", "init", "--store", store, "--gripper", "suction")
    localfit("grasps", "init", "--store", tmp_path / "other.db", "--gripper", "fingers")
    assert "'fingers'" in refusal("grasps", "merge", tmp_path / "other.db", "--store", store)


def test_pruning_meets_its_budget_keeps_every_object_and_tells_the_cost(store, tmp_path):
    outcomes = picks(30, 60)
    before = make_store(store, outcomes).read_bytes()
    result = localfit(
        "grasps", "prune", "--store", store, "-o", tmp_path / "small.db", "--max-mb", 0.08
    )
    small = contents(tmp_path / "small.db")
    assert 60_000 < (tmp_path / "small.db").stat().st_size <= 80_000
    assert set(small.labels[small.held]) == set(outcomes.labels)
    assert small.held.mean() == pytest.approx(outcomes.held.mean(), abs=0.05)
    whole, pruned = (float(line.split()[-1]) for line in result.out.splitlines()[1:])
    assert max(whole, pruned) < 0.05
    tiny = localfit(
        "grasps", "prune", "--store", store, "-o", tmp_path / "t.db", "--max-grasps", 35
    )
    assert float(tiny.out.split()[-1]) > 2 * whole
    few = contents(tmp_path / "t.db")  # Too few for chance to keep a hold of each.
    assert (len(few), set(few.labels[few.held])) == (35, set(outcomes.labels))
    assert store.read_bytes() == before
    assert "exists" in refusal("grasps", "prune", "--store", store, "-o", store, "--max-grasps", 5)


def test_fit_scores_a_store_and_leaves_it_unchanged(store):
    before = make_store(store, picks()).read_bytes()
    assert " beats " in localfit("fit", "grasps", "--store", store).out
    assert store.read_bytes() == before


def test_a_bin_of_one_part_is_held_out_by_time(store):
    make_store(store, picks(1, 120))
    assert "periods of time" in localfit("fit", "grasps", "--store", store).out


def test_too_few_grasps_are_not_fitted(store):
    make_store(store, picks(2, 2))
    assert "at least 50" in refusal("fit", "grasps", "--store", store)


def test_a_file_that_has_grown_adds_only_its_new_rows(store, table):
    localfit("grasps", "import", table, "--store", store, *IMPORT)
    fewer = "--object-features", "size"  # Only the row that had no offset is then new.
    assert (
        "Added 1 of 4" in localfit("grasps", "import", table, "--store", store, *IMPORT, *fewer).err
    )
    table.write_text(TABLE + "cup,1,0,no\n")
    assert "Added 1 of 4" in localfit("grasps", "import", table, "--store", store, *IMPORT).err
    assert "with --failure" in refusal("grasps", "import", table, "--store", store, *IMPORT[:2])


def test_an_import_does_not_replace_the_features_that_init_set(store, table):
    localfit("grasps", "init", "--store", store, "--object-features", "size", "--link", "tool0")
    importing = "grasps", "import", table, "--store", store, *IMPORT
    assert "'offset'" in refusal(*importing, "--object-features", "offset")
    localfit(*importing)
    assert (contents(store).schema.object_features, contents(store).schema.link) == (
        ["size"],
        "tool0",
    )


def test_counters_and_flags_are_not_taken_for_features(store, table):
    table.write_text(
        "n,size,ok,held\n" + "".join(f"{n},{n % 7},{n % 2},{n % 2}\n" for n in range(20))
    )
    localfit("grasps", "import", table, "--store", store)
    assert contents(store).schema.object_features == ["size"]


def test_time_in_milliseconds_is_refused(store, table):
    table.write_text("time,size,held\n1700000000000,2,1\n")
    assert "line 2" in refusal("grasps", "import", table, "--store", store)


def test_a_filtered_export_imports_and_nothing_forgotten_comes_back(store, tmp_path):
    exported = tmp_path / "all.csv"
    make_store(store, outcomes := picks(3, 4))
    other = make_store(tmp_path / "other.db", outcomes)
    header, _, *rows = localfit("grasps", "export", "--store", store).out.splitlines()
    exported.write_text("\n".join([header, *rows]))
    assert "lost the first row" in refusal("grasps", "import", exported, "--store", store)
    exported.write_text("\n".join(line.rpartition(",")[0] for line in [header, *rows]))
    localfit("grasps", "import", exported, "--store", tmp_path / "part.db")
    assert np.array_equal(contents(tmp_path / "part.db").values, outcomes.values[1:])

    with GraspStore(store) as opened:
        opened.forget(label="box 2")
    assert (
        "4 grasps that have been forgotten"
        in localfit("grasps", "import", exported, "--store", store).err
    )
    localfit("grasps", "prune", "--store", store, "-o", tmp_path / "small.db", "--max-grasps", 4)
    localfit("grasps", "merge", other, tmp_path / "small.db", "--store", tmp_path / "new.db")
    assert len(contents(store)) == len(contents(tmp_path / "new.db")) == 8
