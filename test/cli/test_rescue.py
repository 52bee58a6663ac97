"""A damaged store is refused with a command that rescues its intact grasps."""

import os
import random
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.store.database import put_entry
from localfit_ros.grasp.store.format import ENTRIES, StoreContents
from localfit_ros.grasp.store.proposals import RecentProposals
from localfit_ros.harness.objects import SCHEMA
from support.commands import attempt, localfit, refusal
from support.grasps import picks

FLIPS = int(os.environ.get("LOCALFIT_DAMAGE_TRIALS", "24"))
PAGE = 4096


def made_up(kind):
    """Views and wide rows are long enough to overflow SQLite's pages."""
    random = np.random.default_rng(0)
    if kind == "features":
        return picks(20, 10)
    if kind == "wide":
        schema = Schema([f"touch_{number}" for number in range(600)], has_pose=False)
        return Outcomes.of(schema, random.random((12, 601)), True, "pad", 1.7e9 + np.arange(12))
    views = [random.bytes(size) for size in (6000, 4200, 600) * 4]
    values = random.random((12, len(SCHEMA.columns)))
    return Outcomes.of(SCHEMA, values, False, "é", 1.7e9 + np.arange(12) / 3, views=views)


class Damaged:
    def __init__(self, folder, kind):
        outcomes = made_up(kind)
        self.path, self.rescued = folder / "my grasps.db", folder / "my grasps-rescued.db"
        with GraspStore(self.path, outcomes.schema) as store:
            ids = outcomes.ids.tolist()
            origins = {ids[0]: b"\x81" * 16, ids[3]: bytes(range(16))}
            store.apply(StoreContents(outcomes, set(), {}, origins, {}))
            store.forget(ids[:2])
            self.whole = store.contents()
        assert list(self.whole.tombstones) == ids[:1]
        self.bytes = self.path.read_bytes()

    def rescue(self, data):
        """Follow the error's advice, if there is an error. Return the contents that are left."""
        self.path.write_bytes(data)
        self.rescued.unlink(missing_ok=True)
        if not (refused := attempt("grasps", "export", "--store", self.path)).status:
            return contents(self.path)
        advice = shlex.split(refused.err.split("`")[-2])[1:]
        if "has lost the names" in (merged := attempt(*advice)).err:
            GraspStore(self.rescued, replace(self.whole.outcomes.schema, has_pose=True)).close()
            merged = attempt(*advice)
        assert (merged.status, "of its grasps are intact" in merged.err) == (0, True)
        assert self.path.read_bytes() == data
        return contents(self.rescued)

    def lost(self, left):
        """Count the missing grasps, and check that all others are exactly as they were."""
        assert left.outcomes.schema == self.whole.outcomes.schema
        assert set(rows(left.outcomes)) <= set(rows(self.whole.outcomes))
        return len(self.whole.outcomes) - len(left.outcomes)


def contents(path):
    with GraspStore(path) as store:
        return store.contents()


def rows(outcomes):
    columns = outcomes.ids.tolist(), outcomes.time, outcomes.labels, outcomes.held, outcomes.views
    return list(zip(*columns, map(bytes, outcomes.values), strict=True))


def flipped(data, place, bit=0):
    return data[:place] + bytes([data[place] ^ 1 << bit]) + data[place + 1 :]


@pytest.fixture(params=["features", "wide", "hand"])
def store(request, tmp_path):
    return Damaged(tmp_path, request.param)


@pytest.mark.parametrize("part", ["header", "first page", "version", "application id"])
def test_damage_outside_the_rows_loses_nothing(store, part):
    start, end = {"header": (0, 100), "first page": (0, PAGE), "version": (60, 64)}.get(
        part, (68, 72)
    )
    left = store.rescue(store.bytes[:start] + b"\xa5" * (end - start) + store.bytes[end:])
    assert store.rescued.exists()
    assert rows(left.outcomes) == rows(store.whole.outcomes)
    assert left[1:] == store.whole[1:]


def test_one_flipped_bit_in_a_grasp_loses_only_that_grasp(store):
    place = store.bytes.index(store.whole.outcomes.values[5, :2].tobytes())
    assert store.lost(store.rescue(flipped(store.bytes, place))) == 1


def test_a_flipped_bit_in_the_format_number_loses_nothing(store):
    for bit in range(8):
        assert store.lost(store.rescue(flipped(store.bytes, 63, bit))) == 0


def test_a_store_of_a_later_format_is_not_taken_for_a_damaged_one(tmp_path):
    store = Damaged(tmp_path, "features")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as connection:
        connection.execute("PRAGMA user_version = 3")
        put_entry(connection, "format", "3")
    assert "upgrade to open it" in refusal("grasps", "merge", store.path, "--store", store.rescued)


def test_one_flipped_bit_anywhere_loses_at_most_one_grasp(store):
    places = random.Random(0).sample(np.flatnonzero(list(store.bytes)).tolist(), FLIPS)
    for place in places:
        assert store.lost(store.rescue(flipped(store.bytes, place, place % 8))) <= 1, place


def test_a_blank_page_anywhere_loses_only_what_was_on_it(tmp_path):
    store = Damaged(tmp_path, "features")
    for start in range(0, len(store.bytes), PAGE):
        page, ids = store.bytes[start : start + PAGE], store.whole.outcomes.ids.tolist()
        on_page = sum(one in page for one in ids) if b"box" in page else 0
        assert store.lost(store.rescue(store.bytes.replace(page, bytes(PAGE)))) == on_page


def test_a_file_that_is_cut_short_keeps_its_earlier_grasps(tmp_path):
    store = Damaged(tmp_path, "features")
    assert 0 < store.lost(store.rescue(store.bytes[: -4 * PAGE - 100])) < 70


def test_a_damaged_index_cannot_let_a_grasp_in_twice(tmp_path):
    store = Damaged(tmp_path, "features")
    in_index = store.bytes.index(b"\x03\x2c\x01" + store.whole.outcomes.ids.tolist()[9])
    assert store.lost(store.rescue(flipped(store.bytes, in_index + 18))) == 0
    assert store.rescued.exists()


def test_a_lost_schema_is_not_replaced_by_one_with_other_features(tmp_path):
    store = Damaged(tmp_path, "features")
    store.path.write_bytes(store.bytes.replace(b"length", b"lengti"))
    localfit("grasps", "init", "--store", store.rescued, "--object-features", "length")
    said = refusal("grasps", "merge", store.path, "--store", store.rescued)
    assert "lost the names of its 2 object features" in said


@pytest.mark.parametrize(
    "damage",
    [
        *(f"INSERT OR REPLACE INTO meta VALUES ('{key}', '1', 0)" for key in (*ENTRIES, "clock")),
        "INSERT INTO forgotten VALUES ('short')",
        "UPDATE tombstones SET grasp = zeroblob(40)",
    ],
)
def test_info_refuses_what_an_import_would_and_a_rescue_mends_it(tmp_path, damage):
    store = Damaged(tmp_path, "features")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as connection:
        connection.execute(damage)
    assert "is damaged" in refusal("grasps", "info", "--store", store.path)
    assert store.lost(store.rescue(store.path.read_bytes())) == 0
    localfit("grasps", "info", "--store", store.rescued)


def test_a_rescue_adds_the_pending_proposals_to_those_of_the_new_store(tmp_path):
    store, values = Damaged(tmp_path, "hand"), np.ones(len(SCHEMA.columns))
    views = {b"a" * 16: b"before", b"b" * 16: b"after"}
    for path, (one, view) in zip((store.path, store.rescued), views.items(), strict=True):
        RecentProposals(path).add(SCHEMA, {one: values}, view)
    store.rescue(flipped(store.bytes, 3))
    assert {one: RecentProposals(store.rescued).find(SCHEMA, one)[1] for one in views} == views


def test_damaged_proposals_do_not_stop_a_rescue(tmp_path):
    store = Damaged(tmp_path, "hand")
    (tmp_path / "my grasps.db-proposals").write_bytes(b"rubbish" * 999)
    assert store.lost(store.rescue(flipped(store.bytes, 3))) == 0


def test_a_file_that_was_never_a_store_is_not_rescued(tmp_path):
    (table := tmp_path / "picks.csv").write_text("size,held\n2,1\n")
    assert "not a grasp store" in refusal("grasps", "merge", table, "--store", tmp_path / "new.db")
    assert list(tmp_path.iterdir()) == [table]
