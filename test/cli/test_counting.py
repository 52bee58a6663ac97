"""An attempt counts once, however it is spelled and whichever way it reaches a store."""

import csv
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


@pytest.mark.parametrize("spelling", [{"time": 16}, {"time": 10}, {"numbers": ".3f"}])
def test_rounding_brings_back_nothing_forgotten_and_the_advice_works(spelling):
    add(sheet())
    forget("cup")
    rows = saved(sheet(13), **spelling)
    assert "without the 5 rows that are forgotten or new" in refusal(*words(rows, "--update"))
    kept = [row for row in rows if row["object"] != "cup"]
    add(kept[:-1], "--update")
    assert "Added 1 of 9" in add(kept)
    assert stored() == attempts(rows, without="cup")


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
