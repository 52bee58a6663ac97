"""`grasps import` on tables that people keep, and `grasps forget`."""

import os
import random
import time
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import id_texts
from localfit_ros.grasp.schema import Grasp
from localfit_ros.grasp.store import GraspStore
from support.commands import localfit, refusal

HEADER = "time,object,length,width,held,note"
ROWS = [
    f"{1_700_000_000 + 86_400 * n},{'cup' if n < 10 else 'box'},0.1{n},0.05{n % 7},{n % 2},"
    for n in range(40)
]


class Store:
    def __init__(self, folder):
        self.path, self.table = folder / "grasps.db", folder / "picks.csv"

    def words(self, header, rows, *options):
        self.table.write_text("\n".join([header, *rows]))
        return "grasps", "import", self.table, "--store", self.path, *options

    def add(self, header, rows, *options):
        return localfit(*self.words(header, rows, *options)).err

    def forget(self, *options):
        return localfit("grasps", "forget", "--store", self.path, *options).err

    def read(self):
        with GraspStore(self.path) as store:
            return store.read()[0]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.mark.parametrize(
    ("change", "new"),
    [
        (lambda rows: [*rows[:20], rows[20] + "wet", *rows[21:]], 0),
        (lambda rows: [*rows[:20], rows[20] + "3", *rows[21:]], 0),
        (lambda rows: rows[::-1], 0),
        (lambda rows: rows[1:15] + rows[16:], 0),
        (lambda rows: [row.replace(",0.05", "000000000001,0.05") for row in rows], 0),
        (lambda rows: [*rows[:20], rows[20].replace("0.120", "0.2"), *rows[21:]], 1),
        (lambda rows: [rows[30], *rows], 1),
        (lambda rows: ["1710000000" + rows[30][10:]], 1),
    ],
    ids=[
        "a note",
        "a number as a note",
        "sorted",
        "dropped",
        "last digits",
        "edited",
        "attempted again",
        "only a later attempt",
    ],
)
def test_a_changed_table_adds_only_its_new_rows_and_nothing_forgotten(store, change, new):
    store.add(HEADER, ROWS)
    store.forget("--label", "cup")
    assert f"Added {new} of" in store.add(HEADER, change(ROWS))
    assert list(store.read().labels) == ["box"] * (30 + new)


def test_a_feature_that_is_added_later_makes_no_row_new(store):
    store.add(HEADER, ROWS, "--object-features", "length")
    localfit("grasps", "init", "--store", store.path, "--object-features", "width")
    assert "Added 0 of" in store.add(HEADER, ROWS)


def test_rows_with_no_time_that_equal_another_tables_are_counted_and_can_be_added(store):
    store.add("size,held", ["2,1", "2,1", "3,0"])
    said = store.add("size,held", second := ["2,1", "3,0", "4,1"])
    assert "took 2 rows for grasps that the store has" in said
    assert "--batch" in said
    assert "Added 1 of 3" in said
    assert "Added 2 of 2" in store.add("size,held", second[:2], "--batch", "tuesday")
    assert "Added 0 of 2" in store.add("size,held", second[:2], "--batch", "tuesday")


def test_euler_angles_are_a_pose_as_in_a_urdf(store):
    header, rows = "size,x,y,z,roll,pitch,yaw,held", ["2,0.1,0.2,0.3,1.5708,0,1.5708,1"]
    assert "Object features: 'size'. Grasp features: none, and a pose" in store.add(header, rows)
    place, turn = np.split(store.read().values[0, -7:], [3])
    assert list(place) == [0.1, 0.2, 0.3]
    assert Rotation.from_quat(turn).apply([0, 0, 1]) == pytest.approx([1, 0, 0], abs=1e-4)
    assert localfit("predict", store.path, store.table).column("distance") == [0]
    assert "not degrees" in refusal(*store.words(header, ["2,0,0,0,90,0,0,1"]))


def test_angles_that_a_store_has_as_features_stay_features(store):
    header, rows = "x,y,z,roll,pitch,yaw,held", ["0.1,0.2,0.3,0.4,0.5,0.6,1"]
    store.add(header, rows, "--object-features", "x,y,z,roll,pitch,yaw")
    assert "Added 0 of 1" in store.add(header, rows)
    assert not store.read().schema.has_pose


def test_a_column_measured_after_the_grasp_is_named_as_a_likely_leak(store):
    rows = [f"{n % 7},{0.1 * (n % 2) + n / 1000},{n % 2}" for n in range(40)]
    said = store.add("size,final_height,held", rows)
    assert "'final_height' alone tells holds from slips (AUROC 1.000)" in said
    assert said.count("likely leak") == 1
    few = store.add("size,final_height,held", rows[:6], "--batch", "too few to tell")
    assert "likely leak" not in few


@pytest.mark.parametrize(("options", "held"), [((), [0, 1, 1]), (("--failure",), [1, 0, 0])])
def test_an_outcome_that_is_a_number_takes_a_threshold(store, options, held):
    table = "size,grade", ["2,0", "3,1", "4,2", "5,"], "--outcome", "grade", *options
    assert "give --threshold" in refusal(*store.words(*table))
    store.add(*table, "--threshold", 1)
    assert store.read().held.tolist() == held
    assert "with --threshold 1:" in refusal(*store.words(*table, "--threshold", 2))
    assert "accuracy" in localfit("evaluate", store.path, store.table).out


def test_grasps_are_forgotten_by_date_alone_or_with_a_label(store):
    store.add(HEADER, ROWS)  # One a day, from late on 14 November.
    assert "Forgot 4 " in store.forget("--before", "2023-11-28", "--label", "box")
    assert len(store.read()) == 36
    assert "Forgot 2 " in store.forget("--before", "2023-11-16T23:00+01:00")
    assert "Added 0 of 40" in store.add(HEADER, ROWS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "Say what"),
        (("--before", "01/02/2024"), "2025-01-31"),
        (("--before", "9024-01-01"), "future"),
    ],
)
def test_an_unclear_request_forgets_nothing(store, options, cause):
    store.add(HEADER, ROWS)
    assert cause in refusal("grasps", "forget", "--store", store.path, *options)
    assert len(store.read()) == 40


@pytest.mark.parametrize("typed", ["31/01/2024 12:00", "#REF!", "inf"])
@pytest.mark.parametrize("others", ["2024-02-01 12:00:00", "1700000000"])
def test_an_unreadable_time_is_refused_and_an_empty_one_is_counted(store, others, typed):
    rows = [f"{others},cup,0.1{n},0.05,1," for n in range(5)]
    assert f"line 7 has the time '{typed}'" in refusal(
        *store.words(HEADER, [*rows, f"{typed},cup,0.1,0.05,0,"])
    )
    assert "1 rows have no time" in store.add(HEADER, [*rows, ",cup,0.1,0.05,0,"])


@pytest.mark.parametrize(
    ("first", "kind"),
    [
        (45724.38, "a spreadsheet's day numbers"),
        (44262, "a spreadsheet's day numbers"),  # Counted from 1904, as on old Macs.
        (739684.38, "MATLAB's day numbers"),
        (2460742.88, "Julian dates"),
        (20250308, "dates without hyphens"),
    ],
)
def test_dates_that_are_written_as_numbers_are_refused(store, first, kind):
    rows = [f"{first + n},cup,0.1,0.05,1," for n in range(5)]
    for others in [], ["0,cup,0.1,0.05,1,", *ROWS]:
        said = refusal(*store.words(HEADER, rows + others))
        assert f"line 2 has the time {first}, and such times look like {kind}" in said
    assert not store.path.exists()


def test_a_date_forgets_no_grasp_whose_age_is_unknown(store):
    store.add(HEADER, ROWS + [f"{seconds},rod,0.1,0.05,1," for seconds in (10, 45724.38, 90000)])
    said = store.forget("--before", "2025-01-31")
    assert "Forgot 40 " in said
    assert "3 grasps were kept because they have no date" in said
    assert "Forgot 3 " in store.forget("--before", "2000-01-01")


def test_the_advice_for_one_objects_undated_grasps_forgets_no_others(store):
    store.add(HEADER, [*ROWS, "10,cup,0.1,0.05,1,", "20,rod,0.1,0.05,1,"])
    said = store.forget("--before", "2025-01-31", "--label", "cup")
    assert "1 grasps were kept because they have no date. --before 2000-01-01 --label cup " in said


def test_a_pruned_store_knows_its_tables_rows_whatever_spaces_their_labels_have(store, tmp_path):
    rows = [row.replace("cup", "tea\N{NO-BREAK SPACE}cup") for row in ROWS]
    store.add(HEADER, rows)
    whole, store.path = store.path, tmp_path / "pruned.db"
    localfit("grasps", "prune", "--store", whole, "-o", store.path, "--max-grasps", 40)
    corrected = [rows[0].replace(",0,", ",1,"), *rows[1:]]
    assert "Added 0 of" in store.add(HEADER, corrected, "--update")


def test_rows_with_no_time_are_the_newest_even_if_the_clock_is_behind(store, monkeypatch):
    store.add("size,held", ["2,1"])
    monkeypatch.setattr(time, "time", lambda: 1.7e9)
    store.add("size,held", ["3,0"])
    assert store.read().in_order().held.tolist() == [True, False]


@pytest.fixture(params=["timed", "untimed", "in a batch"])
def log(request, store):
    """Imports attempts that all have the same features, given their outcomes and labels."""
    options = ["--batch", "monday"] if request.param == "in a batch" else []

    def words(held, labels=None, *more):
        rows = [f"0.1,{one},{label}" for one, label in zip(held, labels or " " * 9, strict=False)]
        if request.param != "timed":
            return store.words("size,held,object", rows, *options, *more)
        rows = [f"{1.7e9 + n},{row}" for n, row in enumerate(rows)]
        return store.words("time,size,held,object", rows, *more)

    return words


def attempts(store):
    outcomes = store.read()
    return sorted(zip(outcomes.labels, outcomes.held.tolist(), strict=True))


def test_labels_that_are_added_go_to_the_stored_grasps(store, log):
    localfit(*log("110"))
    ids = store.read().ids.tolist()
    for words in ("110", "aab"), ("110", "aab"), ("110",):
        assert "Added 0 of 3" in localfit(*log(*words)).err
        assert attempts(store) == [("a", True), ("a", True), ("b", False)]
    assert store.read().ids.tolist() == ids
    assert "Added 1 of 4" in localfit(*log("1101", "aab ")).err
    assert "Added 0 of 4" in localfit(*log("1101", "aab ")).err
    assert "Forgot 2 " in store.forget("--label", "a")
    assert "Added 0 of 4" in localfit(*log("1101", "aab ")).err


def test_a_correction_is_refused_until_the_user_asks_for_an_update(store, log):
    localfit(*log("110", "aab"))
    for held, labels in ("100", "aab"), ("100", "acb"), ("101", "dcb"), ("110", "aab"):
        before = store.path.read_bytes()
        assert "add --update" in refusal(*log(held, labels))
        assert store.path.read_bytes() == before
        assert "Added 0 of 3" in localfit(*log(held, labels, "--update")).err
        assert attempts(store) == sorted(zip(labels, [one == "1" for one in held], strict=True))
        assert "Added 0 of 3" in localfit(*log(held, labels)).err


def test_forgotten_rows_stay_out_once_they_are_labelled(store, log):
    localfit(*log("110"))
    store.forget("--ids", ",".join(id_texts(store.read().ids)))
    assert "Left out 3 grasps" in localfit(*log("110", "aab")).err
    assert len(store.read()) == 0


def test_a_forgotten_row_stays_out_once_its_outcome_is_corrected(store):
    store.add(HEADER, ROWS)
    store.forget("--label", "cup")
    assert "Added 0 of" in store.add(HEADER, [ROWS[0].replace(",0,", ",1,"), *ROWS[1:]])


def test_other_attempts_that_look_like_corrections_can_be_added_as_a_batch(store):
    store.add("size,held", ["2,1"])
    assert "--batch" in refusal(*store.words("size,held", ["2,0"]))
    assert "Added 2 of 2" in store.add("size,held", ["2,0", "2,1"], "--batch", "tuesday")
    assert "Added 2 of 3" in store.add("size,held", ["2,1", "2,0", "2,1"])


@pytest.mark.parametrize("timed", [True, False])
def test_a_table_that_a_spreadsheet_has_rounded_counts_once(store, timed):
    random = np.random.default_rng(0)
    times, values = 1.7e9 + np.cumsum(random.uniform(2, 9, 50)), random.uniform(0, 1, (50, 3))
    values *= (1e-4, 0.1, 1e4)

    def table(time_format, formats, held, label):
        cells = [[*map(format, row, formats), held, label] for row in values]
        rows = [[format(t, time_format)] * timed + row for t, row in zip(times, cells, strict=True)]
        return "time," * timed + "a,b,c,held,object", list(map(",".join, rows))

    store.add(*table("", ["", "", ""], "1", ""))
    saved = ".0f", [".5E", ".9f", ".10g"]
    assert "Added 0 of 50" in store.add(*table(*saved, "1", "mug"))
    assert "Added 0 of 50" in store.add(*table(*saved, "0", "mug"), "--update")
    assert attempts(store) == [("mug", False)] * 50


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("size,held", "1e-9,1", "2e-9,1"),
        ("part,held", "1000001,1", "1000002,1"),
        ("time,size,held", "1700000000.2,2,1", "1700000000.4,2,1"),
        ("time,size,held", "10.4,2,1", "10,2,1"),
        ("time,size,held", "1700000000,2,1", ",2,1"),
    ],
)
def test_rows_that_differ_by_more_than_rounding_are_other_attempts(store, header, first, second):
    store.add(header, [first])
    assert "Added 1 of 1" in store.add(header, [second])


def test_a_table_and_its_labelled_copy_count_once_in_one_command(store, tmp_path):
    (tmp_path / "bare.csv").write_text("\n".join([HEADER.replace("object", "remark"), *ROWS]))
    assert "Added 40 of 80" in store.add(HEADER, ROWS, tmp_path / "bare.csv")


@pytest.mark.parametrize("timed", [True, False])
def test_a_label_whose_invisible_characters_are_removed_counts_once(store, timed):
    header, row = "time," * timed + "size,held,object", "1700000000," * timed + "2,1,red"
    store.add(header, [row + "\N{NO-BREAK SPACE}mug"])
    assert "Added 0 of 1" in store.add(header, [row + " mug"])


@pytest.mark.parametrize("cell", ["1700000000", "45724.38", "2025-03-08"])
@pytest.mark.parametrize("name", ["Date", "timestamp"])
def test_a_time_under_another_name_is_not_overlooked_or_made_a_feature(store, name, cell):
    assert "name it 'time'" in refusal(*store.words(f"{name},size,held", [f"{cell},2,1"]))
    store.add(f"time,{name},size,held", [f"1700000000,{cell},2,1"])
    assert store.read().schema.object_features == ["size"]


@pytest.mark.parametrize("cell", ["1,200.5", "1 200", "40 mm"])
def test_a_feature_with_formatted_numbers_is_not_left_out_silently(store, cell):
    table = "size,mass,held,note", [f'2,"{cell}",1,2 drops', "3,900,0,", "4,800,0,"]
    assert f"has '{cell}' under 'mass'" in refusal(*store.words(*table))
    assert "Added 3 of 3" in store.add(table[0].replace("mass", "id"), table[1])


def test_a_table_with_no_rows_is_refused_as_such(store):
    assert "no rows below its header" in refusal(*store.words(HEADER, []))


def test_a_row_with_no_time_is_not_taken_for_a_live_grasp(store):
    store.add("size,held", ["3,1"])
    with GraspMemory(store.path) as memory:
        for held in True, False:
            memory.record(Grasp(), held, {"size": 2}, request_key=f"pick {held}")
    assert "Added 1 of 1" in store.add("size,held", ["2,1"])


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("seed", range(int(os.environ.get("LOCALFIT_EDIT_SEEDS", "3"))))
def test_the_store_follows_any_series_of_edits_to_its_table(store, seed, timed):
    chance, rows = random.Random(seed), []
    for _ in range(12):
        for row in chance.sample(rows, min(len(rows), chance.randrange(4))):
            row.update(chance.choice([{"held": 1 - row["held"]}, {"object": chance.choice("ab")}]))
        for _ in range(chance.randrange(1, 4)):
            row = {"size": chance.choice([2, 3]), "held": chance.randrange(2), "object": ""}
            rows.append(row | ({"time": 1.7e9 + 86_400 * chance.randrange(3)} if timed else {}))
        chance.shuffle(rows)
        store.add(",".join(rows[0]), [",".join(map(str, row.values())) for row in rows], "--update")
        assert sorted(store.read().held) == sorted(row["held"] for row in rows)
        # A blank label never erases a stored one, so the store may have more labels.
        labelled = Counter((row["object"], bool(row["held"])) for row in rows if row["object"])
        assert labelled <= Counter(attempts(store))
