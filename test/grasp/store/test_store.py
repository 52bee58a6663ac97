import os
import random
import sqlite3
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from localfit_ros.errors import FileError, InputError
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import COLUMNS, id_texts
from localfit_ros.grasp.store import GraspStore
from support import writers
from support.grasps import BOXES, picks
from support.writers import PROCESSES

KILLS = int(os.environ.get("LOCALFIT_KILLS", "4"))


def filled(path):
    with GraspStore(path, BOXES) as store:
        store.add(picks())
    return path


def test_outcomes_come_back_exactly_and_in_order(path):
    outcomes = picks(600, 10)
    with GraspStore(path, BOXES) as store:
        assert (store.add(outcomes), store.add(outcomes)) == (6000, 0)
        read, _ = store.read()
    assert all(np.array_equal(getattr(read, name), getattr(outcomes, name)) for name in COLUMNS)
    assert list(path.parent.iterdir()) == [path]


def test_features_cannot_be_renamed_once_there_are_grasps(path):
    with GraspStore(filled(path)) as store, pytest.raises(InputError, match="keep those"):
        store.set_schema(replace(BOXES, object_features=["lenght", "width"]))


def damage(path, how):
    data = path.read_bytes()
    if how in ("newer", "foreign"):
        pragma = "user_version = 99" if how == "newer" else "application_id = 0"
        connection = sqlite3.connect(path)
        connection.execute(f"PRAGMA {pragma}")
        connection.close()
    else:
        scribbled = data[:-9000] + b"\xff" * 9000
        path.write_bytes({"cut": data[:-9000], "scribbled": scribbled, "text": b"a,b\n1,2\n"}[how])


@pytest.mark.parametrize("how", ["cut", "scribbled", "text", "newer", "foreign"])
def test_a_damaged_or_newer_file_is_refused_by_name_and_left_untouched(path, how):
    damage(filled(path), how)
    before = path.read_bytes()
    with pytest.raises(FileError, match=r"grasps\.db.*(damaged|upgrade|not a grasp store)"):
        GraspMemory(path, BOXES, claim=True)
    assert path.read_bytes() == before


def test_sigkill_during_record_loses_nothing_that_was_acknowledged(path):
    pauses, acknowledged = random.Random(0), set()
    for at_once in [True] + [False] * KILLS:
        receiver, sender = PROCESSES.Pipe(duplex=False)
        writer = PROCESSES.Process(target=writers.record_until_killed, args=(path, sender, at_once))
        writer.start()
        sender.close()
        acknowledged.add(receiver.recv())
        time.sleep(pauses.uniform(0, 0.05))
        writer.kill()
        writer.join()
        with suppress(EOFError):
            while True:
                acknowledged.add(receiver.recv())
        with GraspStore(path) as store:
            assert acknowledged <= set(id_texts(store.read()[0].ids))


def test_a_full_disk_is_named_and_loses_nothing(path):
    with PROCESSES.Pool(1) as pool:
        acknowledged, refusal = pool.apply(writers.record_until_full, (filled(path),))
    assert "full" in refusal
    with GraspStore(path) as store:
        assert len(store) == 300 + acknowledged


def test_a_read_only_store_answers_and_refuses_to_record():
    with tempfile.TemporaryDirectory() as folder, PROCESSES.Pool(1) as pool:
        path = filled(Path(folder, "grasps.db"))
        path.chmod(0o444)
        path.parent.chmod(0o755)
        before = path.read_bytes()
        holds, refusal = pool.apply(writers.record_without_permission, (path,))
        assert holds
        assert "read-only" in refusal
        assert path.read_bytes() == before
