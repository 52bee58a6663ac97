"""An attempt counts once, however it is spelled and whichever way it reaches a store."""

import csv
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from localfit_ros.grasp.store import GraspStore
from support.commands import localfit, refusal

LABELS = "rod", "cup", "box"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(count=12, seed=0, start="2026-09-01 08:00:07", step=3671):
    random = np.random.default_rng(seed)
    return [
        {
            "time": str(datetime.fromisoformat(start) + timedelta(seconds=n * step)),
            "object": LABELS[n % 3],
            "length": random.normal(0.1 + 0.05 * (n % 3), 0.001),
            **dict(zip("xyz", random.uniform(-0.03, 0.03, 3).tolist(), strict=True)),
            "roll": 3.14159265,
            "pitch": 0.0,
            "yaw": random.uniform(-1.5, 1.5),
            "held": int(n % 4 > 0),
        }
        for n in range(count)
    ]


def taught(**options):
    return [sheet()[0] | {"time": row["time"]} for row in sheet(**options)]


def saved(rows, numbers="", time=None, **changes):
    """The rows with their numbers in a format, and with that many characters of their times."""
    return [
        {name: format(v, numbers) if isinstance(v, float) else v for name, v in row.items()}
        | {"time": row["time"][:time], **changes}
        for row in rows
    ]


def words(rows, *options, store="a.db"):
    with Path("picks.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return "grasps", "import", "picks.csv", "--store", store, *options


def add(rows, *options, store="a.db"):
    return localfit(*words(rows, *options, store=store)).err


def forget(label, store="a.db"):
    return localfit("grasps", "forget", "--store", store, "--label", label).err


def as_released(store="a.db"):
    """Remove the tables that earlier releases did not write."""
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        for table in "tombstones", "origins":
            connection.execute(f"DROP TABLE IF EXISTS {table}")


def forget_without_tombstones(label):
    forget(label)
    as_released()


def stored(store="a.db"):
    with GraspStore(store) as opened:
        outcomes = opened.read()[0]
    return sorted(zip(outcomes.labels, outcomes.held.tolist(), strict=True))


def attempts(rows, without=None):
    return sorted((row["object"], bool(row["held"])) for row in rows if row["object"] != without)


@pytest.fixture(params=["merge", "export"])
def from_b(request):
    """The words that bring the grasps of b.db to a.db."""

    def command():
        if request.param == "merge":
            return "grasps", "merge", "b.db", "--store", "a.db"
        Path("b.csv").write_text(localfit("grasps", "export", "--store", "b.db").out)
        return "grasps", "import", "b.csv", "--store", "a.db"

    return command


@pytest.mark.parametrize("order", [1, -1], ids=["rounded later", "rounded first"])
@pytest.mark.parametrize("numbers", [".2f", ".4f", ".7f", ".2E"])
def test_rounded_numbers_count_once_beside_new_rows_with_all_their_digits(numbers, order):
    rows = sheet(40)
    first, second = (rows[:30], saved(rows[:30], numbers))[::order]
    add(first)
    assert "Added 10 of 40" in add(second + rows[30:])
    assert "Added 0 of 40" in add(saved(rows, ".3f"))


@pytest.mark.parametrize("order", [1, -1], ids=["rounded later", "rounded first"])
@pytest.mark.parametrize("rows", [sheet(2), sheet(30), taught(count=30, step=7)])
@pytest.mark.parametrize("time", [16, 10], ids=["minutes", "days"])
def test_a_coarser_time_is_refused_and_then_counts_once(rows, time, order):
    rows = rows if order == 1 or len(rows) > 2 else sheet(3)
    first, second = (rows, saved(rows, time=time))[::order]
    add(first)
    assert "rounded time" in refusal(*words(second))
    assert "Added 0 of" in add(second, "--update")
    assert "Added 0 of" in add(second)
    assert stored() == attempts(rows)


def test_seconds_since_1970_in_scientific_notation_count_once():
    rows = [row | {"time": 1.7123e9 + 3671 * n} for n, row in enumerate(sheet())]
    add(rows)
    rows = [row | {"time": f"{row['time']:.2E}"} for row in rows]
    assert "rounded time" in refusal(*words(rows))
    assert "Added 0 of" in add(rows, "--update")


@pytest.mark.parametrize("time", [0, 10], ids=["no time", "dates"])
def test_rounded_rows_with_no_time_of_day_are_refused_and_the_user_decides(time):
    add(saved(sheet(), time=time))
    rounded = saved(sheet(), ".3f", time)
    assert "rounded numbers" in refusal(*words(rounded))
    assert "Added 0 of 12" in add(rounded, "--update")
    assert "Added 12 of 12" in add(rounded, "--batch", "other")


def test_a_few_rounded_rows_among_many_others_are_noticed():
    add(saved(sheet(30), time=0))
    rows = saved(sheet(2), ".2f", 0) + saved(sheet(30, seed=1), time=0)
    assert "2 rows are in doubt" in refusal(*words(rows))


def test_a_few_rounded_times_among_many_other_rows_are_noticed():
    add(sheet(30))
    rows = saved(sheet(2), time=16) + sheet(30, seed=1)
    assert "2 rows are in doubt" in refusal(*words(rows))


def test_a_whole_table_that_has_lost_only_one_digit_is_noticed():
    sizes = 0.121, 0.137, 0.152, 0.168
    add([{"size": size, "held": 1} for size in sizes])
    rows = [{"size": round(size, 2), "held": 1} for size in sizes]
    assert "4 rows are in doubt" in refusal(*words(rows))


def test_rows_that_share_no_feature_stay_apart():
    localfit("grasps", "init", "--store", "a.db", "--object-features", "size,mass")
    add([{"size": 2, "held": 1}], "--object-features", "size")
    assert "Added 1 of 1" in add([{"mass": 4, "held": 1}], "--object-features", "mass")


@pytest.mark.parametrize("spelling", [{"time": 16}, {"time": 10}, {"numbers": ".3f"}])
def test_rounding_brings_back_no_bare_id_and_the_advice_works(spelling):
    add(sheet())
    forget_without_tombstones("cup")
    rows = saved(sheet(13), **spelling)
    assert "5 rows are forgotten or new" in refusal(*words(rows, "--update"))
    assert "Added 1 of 1" in add(rows[-1:])
    assert "Added 0 of 9" in add([row for row in rows if row["object"] != "cup"], "--update")
    assert "4 rows are forgotten or new" in refusal(*words(rows))
    assert stored() == attempts(rows, without="cup")


def test_the_advice_on_bare_ids_works_for_another_store(from_b):
    add(sheet())
    forget_without_tombstones("cup")
    add(rows := saved(sheet(13), ".3f"), store="b.db")
    assert "from a store, use its export without the column 'rows'" in refusal(*from_b())
    *_, new = csv.DictReader(localfit("grasps", "export", "--store", "b.db").out.splitlines())
    del new["rows"]
    add([new])
    forget("cup", "b.db")
    localfit(*from_b())
    assert stored() == attempts(rows, without="cup")


VERSIONS = {
    "rounded": {"numbers": ".3f"},
    "no labels": {"object": ""},
    "renamed": {"object": "mug"},
    "corrected": {"held": 0},
    "all at once": {"numbers": ".4f", "object": "", "held": 1},
}


@pytest.mark.parametrize("time", [16, 10, 0], ids=["minutes", "days", "none"])
def test_a_merge_warns_of_equal_grasps_that_have_no_exact_time(time):
    for store in "a.db", "b.db":
        add(saved(taught(count=4), time=time), store=store)
    assert "took 4 rows" in localfit("grasps", "merge", "b.db", "--store", "a.db").err


def test_a_new_simulation_run_is_not_taken_for_a_forgotten_one():
    run = [row | {"time": 10 + 5 * number} for number, row in enumerate(taught(count=4))]
    add(run)
    forget("rod")
    again = [row | {"held": 1 - row["held"]} for row in run]
    assert "--batch" in refusal(*words(again))
    assert "Added 4 of 4" in add(again, "--batch", "second")


def test_tombstones_do_not_use_up_the_budget_of_a_prune():
    add(sheet(1500), store="b.db")
    for label in "cup", "rod":
        forget(label, "b.db")
    said = localfit("grasps", "prune", "--store", "b.db", "-o", "a.db", "--max-mb", 0.2).err
    assert "Kept 500 of 500" in said
    assert "Added 0 of 1500" in add(sheet(1500))


@pytest.mark.parametrize("version", VERSIONS.values(), ids=VERSIONS)
@pytest.mark.parametrize("copy", ["merge b.db", "import b.csv", "prune"])
def test_no_version_of_a_forgotten_row_returns_to_a_copy_of_its_store(version, copy):
    add(sheet(), store="b.db")
    forget("cup", "b.db")
    localfit("grasps", "export", "--store", "b.db", "-o", "b.csv")
    if copy == "prune":
        localfit("grasps", "prune", "--store", "b.db", "-o", "a.db", "--max-grasps", 8)
    else:
        localfit("grasps", *copy.split(), "--store", "a.db")
    add(saved(sheet()[::3], **version), "--update")
    assert "Left out 4 grasps" in add(saved(sheet(13)[1::3] + sheet(13)[-1:], **version))
    assert "Added 0 of 13" in add(sheet(13), "--update")
    assert stored() == attempts(sheet(13), without="cup")


@pytest.mark.parametrize("time", [16, 10], ids=["minutes", "days"])
def test_a_coarser_time_of_a_forgotten_row_is_refused_and_then_stays_out(time):
    add(rows := sheet()[1::3])
    forget("cup")
    assert "rounded time" in refusal(*words(saved(rows, time=time)))
    for options in ["--update"], []:
        assert "Added 0 of 4" in add(saved(rows, time=time), *options)


def test_an_untimed_row_that_contradicts_a_forgotten_one_is_left_to_the_user():
    add([{"size": 2, "object": "cup", "held": 1}])
    forget("cup")
    other = [{"size": 2, "object": "cup", "held": 0}]
    assert "which it has forgotten" in refusal(*words(other))
    assert "Added 1 of 1" in add(other, "--batch", "later")
    assert "Added 0 of 1" in add(other, "--update")


@pytest.mark.parametrize("version", VERSIONS.values(), ids=VERSIONS)
def test_a_store_with_another_version_brings_back_nothing_forgotten(from_b, version):
    add(sheet())
    forget("cup")
    add(saved(sheet(), **version), store="b.db")
    for options in [], ["--update"], []:
        assert "Added 0 of 12" in localfit(*from_b(), *options).err
    assert "Added 0 of 12" in add(sheet(), "--update")
    assert stored() == attempts(sheet(), without="cup")


@pytest.mark.parametrize("version", VERSIONS.values(), ids=VERSIONS)
def test_an_update_forgets_another_version_of_what_the_other_store_forgot(from_b, version):
    add(sheet(), store="b.db")
    forget("cup", "b.db")
    add(saved(sheet(), **version))
    assert "has forgotten 4 of the store's grasps" in localfit(*from_b()).err
    assert len(stored()) == 12
    localfit(*from_b(), "--update")
    assert "Added 0 of 12" in add(saved(sheet(), **version), "--update")
    assert len(stored()) == 8


@pytest.mark.parametrize("order", [1, -1])
def test_a_new_store_takes_nothing_that_one_of_its_sources_forgot(order):
    add(sheet(), store="b.db")
    forget("cup", "b.db")
    add(saved(sheet(), object=""), store="c.db")
    localfit("grasps", "merge", *["b.db", "c.db"][::order], "--store", "a.db")
    assert stored() == attempts(sheet(), without="cup")


@pytest.mark.parametrize("time", [None, 0], ids=["timed", "untimed"])
@pytest.mark.parametrize("order", [1, -1], ids=["wider there", "wider here"])
def test_stores_that_read_other_columns_of_a_table_share_it_once(from_b, order, time):
    narrow, wide = saved(sheet(15), time=time), saved(sheet(15), time=time, mass=0.3)
    here, there = (narrow, wide)[::order]
    add(here[:12])
    forget("cup")
    add(there, store="b.db")
    localfit("grasps", "init", "--store", "a.db", "--object-features", "mass")
    assert "Added 3 of 15" in localfit(*from_b()).err
    assert "Added 0 of 15" in add(wide)
    assert "Added 0 of 15" in add(narrow, "--object-features", "length")
    assert "Added 0 of 15" in localfit(*from_b()).err
    assert len(stored()) == 11


def test_a_store_that_knew_only_forgotten_rows_still_knows_them_after_a_wider_merge(from_b):
    add(sheet()[1::3])
    forget("cup")
    localfit("grasps", "init", "--store", "a.db", "--object-features", "mass")
    add(wide := saved(sheet(), mass=0.3), store="b.db")
    assert "Added 8 of 12" in localfit(*from_b()).err
    assert "Added 0 of 12" in add(wide)


def test_rows_that_differ_in_a_column_that_another_table_lacks_stay_apart():
    add([{"size": 2, "mass": 3, "held": 1}])
    add([{"size": 5, "held": 1}], "--object-features", "size")
    assert "Added 1 of 1" in add([{"size": 2, "mass": 4, "held": 1}])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (taught(), taught(start="2026-09-01 08:00:08")),
        (taught(count=1, start="2026-09-01"), taught(count=1, start="2026-09-01 00:00:01")),
        (
            taught(count=30, step=10, start="2026-09-01"),
            taught(step=10, start="2026-09-01 00:00:01"),
        ),
        (taught(), saved(taught(start="2026-09-02"), time=10)),
        (saved(sheet(), ".2f"), saved(sheet(start="2026-09-01 08:00:08"), ".2f")),
        (saved(sheet(200), time=0), saved(sheet(200, seed=1), time=0)),
        (saved(sheet(200), ".3f", 0), saved(sheet(200, seed=1), ".3f", 0)),
        (saved(sheet(200, step=1), ".3f", 10), saved(sheet(200, 1, step=1), ".3f", 10)),
    ],
)
def test_distinct_attempts_are_neither_dropped_nor_refused(first, second, from_b):
    add(first, store="c.db")
    add(second, store="c.db")
    add(first)
    add(second, store="b.db")
    localfit(*from_b())
    assert stored() == stored("c.db") == attempts(first + second)


def test_short_numbers_that_resemble_stored_ones_by_chance_are_new():
    add([{"size": size, "held": 1} for size in (0.121, 0.135, 0.147, 0.152)])
    assert "Added 3 of 3" in add([{"size": size, "held": 1} for size in (0.12, 0.163, 0.171)])


def test_a_repeat_with_only_a_date_gets_the_advice_on_batches():
    add(rows := saved(sheet(), time=10))
    assert "--batch" in add(rows[:1])
    assert "Added 1 of 1" in add(rows[:1], "--batch", "afternoon")


@pytest.mark.parametrize("time", [None, 0], ids=["timed", "untimed"])
@pytest.mark.parametrize("history", ["bare", "bare, then labelled"])
@pytest.mark.parametrize("without", [None, "cup"])
def test_stores_with_two_versions_of_a_table_share_it_once(from_b, history, time, without):
    rows = saved(sheet(), time=time)
    add(saved(rows, object=""))
    add(rows, store="b.db")
    if history == "bare":
        assert "Added 0 of 12" in localfit(*from_b()).err
    else:
        add(rows)
    if without:
        forget(without)
    assert "Added 0 of 12" in localfit(*from_b()).err
    assert "Added 0 of 12" in add(rows)
    assert stored() == attempts(rows, without)


def test_a_store_with_a_rounded_version_shares_it_once(from_b):
    add(sheet())
    add(saved(sheet(15), ".3f"), store="b.db")
    assert "Added 3 of 15" in localfit(*from_b()).err


def test_equal_rows_of_two_batches_stay_apart(from_b):
    add(sheet(), "--batch", "left")
    add(sheet(), "--batch", "right", store="b.db")
    assert "Added 12 of 12" in localfit(*from_b()).err


def test_two_stores_untimed_rows_that_differ_in_outcome_stay_apart(from_b):
    add(saved(sheet(), time=0, held=1))
    add(saved(sheet(), time=0, held=0), store="b.db")
    assert "Added 12 of 12" in localfit(*from_b()).err


def test_the_other_stores_corrections_and_forgets_are_counted_and_can_be_applied(from_b):
    add(rows := sheet(), store="b.db")
    localfit(*from_b())
    rows[0]["held"] = 1
    add(rows, "--update", store="b.db")
    forget("cup", "b.db")
    said = localfit(*from_b()).err
    assert "has forgotten 4 of the store's grasps" in said
    assert "another outcome or label for 1 grasps" in said
    assert stored() == attempts(sheet())
    localfit(*from_b(), "--update")
    assert "Added 0 of 12" in add(rows)
    assert stored() == stored("b.db")


def test_an_older_backup_fills_the_gaps_of_a_rescue_and_keeps_a_correction():
    add(rows := sheet(200))
    localfit("grasps", "export", "--store", "a.db", "-o", "backup.csv")
    rows[0]["held"] = 1
    add(rows, "--update")
    Path("a.db").write_bytes(Path("a.db").read_bytes()[:-8192])
    said = localfit("grasps", "merge", "a.db", "--store", "b.db").err
    assert "0 forgotten ids were found. Others may have been lost" in said
    assert len(stored("b.db")) < 200
    localfit("grasps", "import", "backup.csv", "--store", "b.db")
    assert stored("b.db") == attempts(rows)


@pytest.mark.parametrize("batch", [(), ("--batch", "left")], ids=["no batch", "a batch"])
@pytest.mark.parametrize("time", [None, 0], ids=["timed", "untimed"])
def test_a_released_store_follows_a_series_of_edits_and_keeps_other_batches_apart(time, batch):
    add(rows := saved(sheet(), time=time), *batch)
    as_released()
    for edit in {"object": "mug"}, {"numbers": ".3f", "held": 0}, {}:
        assert "Added 0 of 12" in add(saved(sheet(), time=time, **edit), "--update", *batch)
    assert stored() == attempts(rows)
    assert "Added 12 of 12" in add(rows, "--batch", "right")


@pytest.mark.parametrize("way", ["import", "merge"])
def test_a_row_that_a_released_store_forgot_stays_out_once_it_is_labelled_and_corrected(way):
    add(saved(sheet(1), object=""))
    with GraspStore("a.db") as store:
        store.forget(store.read()[0].ids.tolist())
    as_released()
    add(rows := saved(sheet(1), held=1), store="b.db")
    command = words(rows) if way == "import" else ("grasps", "merge", "b.db", "--store", "a.db")
    assert "Left out 1" in localfit(*command).err


def test_a_label_in_the_wrong_case_is_pointed_out():
    add(sheet())
    assert "the store has 'cup'" in forget("Cup")


def test_a_forgotten_row_that_has_a_stored_grasps_id_does_not_remove_that_grasp():
    add(saved(sheet(1), object=""))
    add(sheet(1))
    add(both := [*sheet(1), *saved(sheet(1), object="", held=1)])
    with GraspStore("a.db") as store:
        store.forget(store.read()[0].ids[1:].tolist())
    both[1]["held"] = 0
    assert "Left out 1" in add(both)
    assert stored() == attempts(sheet(1))
