"""`grasps import` on tables that people keep, and `grasps forget`."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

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
        "tried again",
        "only a later try",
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
    assert "took 2 rows as stored already" in said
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
