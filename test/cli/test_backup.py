"""`grasps export` as a backup, and commands that are killed or meet a full disk."""

import signal
import subprocess
import sys

import pytest

from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import id_texts
from localfit_ros.grasp.store import GraspStore
from support.commands import localfit, refusal, with_room_for
from support.grasps import BOX, BOXES, at, picks
from support.writers import run_with_file_limit

TABLE = "time,object,length,width,slipped\n" + "".join(
    f"{1.7e9 + n},{'cup' if n % 4 else 'rod'},0.{n % 9 + 1},0.05,{n % 3 > 0:d}\n" for n in range(80)
)
IMPORT = "grasps", "import", "picks.csv", "--outcome", "slipped", "--failure", "--store"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "picks.csv").write_text(TABLE)
    return tmp_path


def contents(path):
    with GraspStore(path) as store:
        outcomes, *rest = store.contents()
    return outcomes.schema, outcomes.ids.tolist(), outcomes.values.tobytes(), *rest


def restore():
    localfit("grasps", "export", "--store", "a.db", "-o", "backup.csv")
    return localfit("grasps", "import", "backup.csv", "--store", "b.db").err


def test_a_backup_whose_header_is_in_capitals_keeps_its_features(folder):
    localfit(*IMPORT, "a.db")
    header, rows = localfit("grasps", "export", "--store", "a.db").out.split("\n", 1)
    (folder / "backup.csv").write_text(f"{header.upper()}\n{rows}")
    localfit("grasps", "import", "backup.csv", "--store", "b.db")
    assert contents("b.db") == contents("a.db")


def test_a_restored_store_takes_no_grasp_twice_and_nothing_forgotten(folder):
    (folder / "picks.csv").write_text(TABLE.replace("rod", "bar"))
    localfit(*IMPORT, "a.db")
    (folder / "picks.csv").write_text(TABLE)
    localfit(*IMPORT, "a.db", "--update")
    localfit("grasps", "forget", "--store", "a.db", "--label", "rod")
    localfit("grasps", "init", "--store", "a.db", "--grasp-features", "force")
    with GraspStore("a.db") as store:
        store.put({"forest": '{"leaf_size": 4}'})  # As an older release left it.
    grasp = at(0)._replace(pose=[0] * 7, features={"force": 20})
    with GraspMemory("a.db") as memory:
        one, _ = memory.record(grasp, True, BOX, request_key="pick")
    restore()
    assert contents("b.db") == contents("a.db")
    assert "Added 0 of 80" in localfit(*IMPORT, "b.db", "--object-features", "length,width").err
    with GraspMemory("b.db") as memory:
        assert memory.record(grasp, True, BOX, request_key="pick") == (one, True)


@pytest.mark.parametrize("kept", [0, 1, 20])
def test_any_number_of_forgotten_ids_is_restored_and_fits_a_spreadsheet(folder, kept):
    with GraspStore("a.db", BOXES) as store:
        store.add(outcomes := picks(50, 80))
        store.forget(outcomes.ids[kept:].tolist())
    assert "skipped" not in restore()
    assert contents("b.db") == contents("a.db")
    assert max(map(len, (folder / "backup.csv").read_text().split(","))) <= 32_767


def test_an_export_leaves_the_settings_and_grasps_of_a_store_in_use():
    localfit(*IMPORT, "a.db")
    localfit(*IMPORT, "b.db")
    localfit("grasps", "forget", "--store", "a.db", "--label", "rod")
    before = contents("b.db")
    restore()
    assert contents("b.db") == before


@pytest.mark.parametrize("end", ["", "0"], ids=["between rows", "within a row"])
def test_an_export_that_is_cut_short_is_refused_until_its_count_is_removed(folder, end):
    localfit(*IMPORT, "a.db")
    lines = localfit("grasps", "export", "--store", "a.db").out.splitlines()
    (folder / "cut.csv").write_text("\n".join([*lines[:-1], end]))
    words = "grasps", "import", "cut.csv", "--store", "b.db"
    assert "has 79 of the 80 rows" in refusal(*words)
    lines[1] = lines[1].removesuffix("80")
    (folder / "cut.csv").write_text("\n".join([*lines[:-1], end]))
    assert "Added 79 of 79" in localfit(*words).err


def test_a_printed_export_is_utf8_in_any_locale(monkeypatch):
    with GraspMemory("a.db", BOXES) as memory:
        memory.record(at(0), True, BOX, label="café")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    words = sys.executable, "-m", "localfit_ros.cli", "grasps", "export", "--store", "a.db"
    assert ",café,".encode() in subprocess.check_output(words)


def test_a_changed_cell_of_settings_is_refused(folder):
    localfit(*IMPORT, "a.db")
    exported = localfit("grasps", "export", "--store", "a.db").out
    (folder / "backup.csv").write_text(exported.replace('""uuid"": ""', '""uuid"": ""x'))
    assert "'settings'" in refusal("grasps", "import", "backup.csv", "--store", "b.db")


def test_an_edited_export_corrects_its_store_and_a_typed_row_counts_once(folder):
    localfit(*IMPORT, "a.db")
    with GraspStore("a.db") as store:
        last = id_texts(store.read()[0].ids)[-1]
    exported = localfit("grasps", "export", "--store", "a.db").out
    (folder / "edited.csv").write_text(exported.replace(last, "").replace(",rod,", ",bar,"))
    words = "grasps", "import", "edited.csv", "--store", "a.db"
    assert "corrections, add --update.\nAdded 1 of 80" in localfit(*words).err
    assert "label or outcome of 20 grasps.\nAdded 0 of 80" in localfit(*words, "--update").err
    assert "--update" not in localfit(*words).err


def test_a_merged_store_knows_the_tables_that_were_imported():
    localfit(*IMPORT, "a.db")
    localfit("grasps", "init", "--store", "a.db", "--grasp-features", "force")
    localfit("grasps", "merge", "a.db", "--store", "b.db")
    assert "Added 0 of 80" in localfit(*IMPORT, "b.db", "--object-features", "length,width").err


@pytest.mark.parametrize("stores", [("a.db", "b.db"), ("b.db", "a.db")])
def test_stores_that_got_a_table_before_and_after_an_edit_merge_it_once(folder, stores):
    (folder / "picks.csv").write_text(TABLE.replace("object", "remark"))
    localfit(*IMPORT, "a.db")
    (folder / "picks.csv").write_text(TABLE)
    for store in stores:
        localfit(*IMPORT, store)
    assert "Added 0 of 80" in localfit("grasps", "merge", stores[0], "--store", stores[1]).err


@pytest.fixture
def large():
    with GraspStore("a.db", BOXES) as store:
        store.add(picks(40, 25))
    localfit("grasps", "export", "--store", "a.db", "-o", "a.csv")


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("killed", [True, False], ids=["killed", "full disk"])
@pytest.mark.parametrize(
    "command",
    [
        "merge a.db --store new",
        "import a.csv --store new",
        "export --store a.db -o new",
        "prune --store a.db --max-grasps 900 -o new",
    ],
)
def test_an_interrupted_command_creates_nothing_and_can_be_run_again(folder, command, killed):
    words, before = ["grasps", *command.split()], set(folder.iterdir())
    status, said = run_with_file_limit(60_000, words, killed=killed)
    if killed:
        assert status == -signal.SIGXFSZ
    else:
        assert (status, said[:14]) == (1, "Error: Cannot ")
        assert set(folder.iterdir()) == before
        assert ".draft" not in said
    assert not (folder / "new").exists()
    localfit(*words)
    assert (folder / "new").stat().st_size > 60_000


@pytest.mark.usefixtures("large")
def test_a_killed_import_leaves_an_existing_store_as_it_was():
    localfit("grasps", "init", "--store", "b.db")
    before = contents("b.db")
    words = "grasps", "import", "a.csv", "--store", "b.db"
    assert run_with_file_limit(60_000, words, killed=True)[0] == -signal.SIGXFSZ
    assert contents("b.db") == before


@pytest.mark.usefixtures("large")
def test_an_empty_file_counts_as_no_store(folder):
    (folder / "b.db").touch()
    assert "no grasp store" in refusal("grasps", "info", "--store", "b.db")
    assert "Added 1000 of" in localfit("grasps", "merge", "a.db", "--store", "b.db").err


@pytest.mark.usefixtures("large")
def test_a_full_disk_under_printed_output_gives_one_clear_error(folder):
    with (folder / "out.csv").open("w") as out:
        done = with_room_for(
            1000, ["grasps", "export", "--store", "a.db"], killed=False, stdout=out
        )
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: File too large. It is incomplete.\n"
