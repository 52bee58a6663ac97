"""Clouds through the command line: propose, import, and looking after a store with a hand."""

import csv
import io
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from localfit_ros.grasp.store import GraspStore
from support.clouds import BOX, MALLET, view
from support.commands import localfit, refusal
from support.pages import Page

HAND = Path(__file__).parents[2] / "config" / "hands" / "franka_hand.yaml"
SEEN = (view(BOX) + np.array([0.4, 0, 0.75])).astype(np.float32)
POSE = "x", "y", "z", "qx", "qy", "qz", "qw"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    localfit("grasps", "init", "--store", "a.db", "--hand", HAND)


def propose(*clouds, store="a.db", height=0.75):
    printed = localfit("grasps", "propose", *clouds, "--store", store, "--support-height", height)
    return list(csv.DictReader(io.StringIO(printed.out)))


def contents(path):
    with GraspStore(Path(path)) as opened:
        outcomes = opened.read()[0]
    rows = zip(outcomes.ids.tolist(), outcomes.values.tolist(), outcomes.views, strict=True)
    return outcomes.schema, sorted(rows)


def import_attempts(count=4):
    """Imports a table of proposals on views of a mallet, of which those near the head held."""
    Path("cell/views").mkdir(parents=True)
    lines = [f"cloud,{','.join(POSE)},held,object"]
    for seed in range(count):
        placed = MALLET._replace(yaw=2.4 * seed)
        np.save(f"cell/views/{seed}.npy", view(placed, seed))
        words = "grasps", "propose", f"cell/views/{seed}.npy", "--store", "a.db", "--max-grasps", 40
        for row in csv.DictReader(
            io.StringIO(localfit(*words, "--max-angle", 0.1, "--support-height", 0).out)
        ):
            held = np.hypot(*(placed.balance()[:2] - (float(row["x"]), float(row["y"])))) < 0.025
            lines.append(f"views/{seed}.npy,{','.join(row[name] for name in POSE)},{held:d},mallet")
    Path("cell/picks.csv").write_text("\n".join(lines))
    localfit("grasps", "import", "cell/picks.csv", "--store", "a.db", "--support-height", 0)
    return len(lines) - 1


def test_a_table_of_clouds_that_is_corrected_counts_once():
    count, table = import_attempts(2), Path("cell/picks.csv")
    before = contents("a.db")
    words = "grasps", "import", table, "--store", "a.db", "--support-height", 0
    table.write_text(table.read_text().replace(",0,mallet", ",1,mallet").replace("mallet", "maul"))
    assert "add --update" in refusal(*words)
    assert f"of {count} grasps.\n" in localfit(*words, "--update").err
    assert f"Added 0 of {count}" in localfit(*words).err
    assert f"Added 0 of {count}" in localfit(*words[:-2]).err  # The support is now estimated.
    assert contents("a.db") == before


def test_a_table_of_clouds_that_a_release_imported_can_be_relabelled():
    count, table = import_attempts(1), Path("cell/picks.csv")
    with closing(sqlite3.connect("a.db", isolation_level=None)) as connection:
        connection.execute("DROP TABLE origins")
    table.write_text(table.read_text().replace("mallet", "maul"))
    words = "grasps", "import", table, "--store", "a.db", "--support-height", 0, "--update"
    assert f"Added 0 of {count}" in localfit(*words).err


def test_one_hold_on_a_part_that_the_camera_missed_does_not_refuse_its_table():
    np.save("box.npy", SEEN)
    rows = [f"box.npy,0.4,{y},0.89,1,0,0,0,1" for y in (0, 0.001, 0.002, 0.003, 0.2)]
    Path("picks.csv").write_text("\n".join([f"cloud,{','.join(POSE)},held", *rows]))
    assert "Added 5 of 5" in localfit("grasps", "import", "picks.csv", "--store", "a.db").err


def test_a_rounded_table_of_clouds_counts_once_in_an_import_and_in_a_merge():
    count, table = import_attempts(2), Path("cell/picks.csv")
    table.write_text(
        re.sub(r"-?\d\.\d{4,}(e-\d+)?", lambda n: f"{float(n[0]):.3f}", table.read_text())
    )
    localfit("grasps", "init", "--store", "b.db", "--hand", HAND)
    words = "grasps", "import", table, "--support-height", 0, "--store"
    localfit(*words, "b.db")
    for command in ("grasps", "merge", "a.db", "--store", "b.db"), (*words, "a.db"):
        assert "rounded numbers" in refusal(*command)
        assert f"Added 0 of {count}" in localfit(*command, "--update").err


def test_a_forgotten_table_of_clouds_stays_out_once_it_is_renamed_or_rounded():
    count, table = import_attempts(2), Path("cell/picks.csv")
    localfit("grasps", "forget", "--store", "a.db", "--label", "mallet")
    words = "grasps", "import", table, "--store", "a.db", "--support-height", 0, "--update"
    table.write_text(table.read_text().replace("mallet", "maul"))
    assert f"Left out {count} grasps" in localfit(*words).err
    table.write_text(
        re.sub(r"-?\d\.\d{4,}(e-\d+)?", lambda n: f"{float(n[0]):.3f}", table.read_text())
    )
    assert f"Added 0 of {count}" in localfit(*words).err


def test_every_format_gives_the_same_grasps():
    holes = np.vstack([SEEN, np.full((-len(SEEN) % 50 + 50, 3), np.nan, np.float32)])
    colours = np.zeros((len(holes), 4), np.uint8)
    np.save("plain.npy", SEEN)
    np.save("organised.npy", np.hstack([holes, colours[:, :3]]).reshape(50, -1, 6))
    np.save("records.npy", np.rec.fromarrays(holes.T, names="x,y,z"))
    for encoding in "ascii", "binary":
        Path(f"{encoding}.PLY").write_bytes(
            trimesh.PointCloud(holes, colours).export(file_type="ply", encoding=encoding)
        )
    for encoding in Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED:
        PointCloud.from_xyzi_points(np.hstack([holes, colours[:, :1]])).save(
            f"{encoding.value}.pcd", encoding
        )
    files = sorted(path.name for path in Path().iterdir() if path.suffix != ".db")
    rows = propose(*files)
    assert (
        ",".join(rows[0])
        == "cloud,x,y,z,qx,qy,qz,qw,opening,pre_opening,hold_probability,holds,source"
    )
    best = {row["cloud"]: [float(row[name]) for name in "xyz"] for row in rows[::-1]}
    assert np.array([best[name] for name in files]) == pytest.approx(
        np.tile(best["plain.npy"], (8, 1)), abs=1e-3
    )
    assert best["plain.npy"] == pytest.approx([0.4, 0, 0.75 + 0.113 + 0.01], abs=0.01)


@pytest.mark.parametrize("name", ["cloud.ply", "cloud.pcd", "cloud.npy"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_that_is_cut_short_is_refused_by_name(name, share):
    trimesh.PointCloud(SEEN).export("cloud.ply")
    PointCloud.from_xyz_points(SEEN).save("cloud.pcd", Encoding.BINARY)
    np.save("cloud.npy", SEEN)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    assert name in refusal("grasps", "propose", name, "--store", "a.db")


def test_refusals_name_the_file_and_the_cause():
    np.save("mm.npy", 1000 * SEEN)
    np.save("depth.npy", np.ones((48, 64)))
    for name, cause in (
        ("mm.npy", "millimetres"),
        ("depth.npy", "shape"),
        ("none.ply", "No such"),
        ("a.db", ".pcd"),
    ):
        said = refusal("grasps", "propose", name, "--store", "a.db")
        assert name in said
        assert cause in said
    localfit("grasps", "init", "--store", "sizes.db")
    assert "--hand" in refusal("grasps", "propose", "mm.npy", "--store", "sizes.db")


def test_imported_attempts_are_recalled_and_are_imported_once():
    count = import_attempts()
    assert "Added 0 of" in localfit("grasps", "import", "cell/picks.csv", "--store", "a.db").err
    assert len(contents("a.db")[1]) == count
    np.save("new.npy", view(placed := MALLET._replace(yaw=1.0), 7))
    best = propose("new.npy", height=0)[0]
    assert (float(best["x"]), float(best["y"])) == pytest.approx(placed.balance()[:2], abs=0.025)
    assert (best["source"], best["holds"]) == ("recalled", "1")


def test_a_table_in_another_frame_or_with_a_missing_cloud_adds_nothing():
    np.save("box.npy", SEEN)
    for row, cause in (
        ("box.npy,0,0,0.12,1,0,0,0,1", "line 2"),
        ("gone.npy,0,0,0,1,0,0,0,1", "gone.npy"),
    ):
        Path("picks.csv").write_text(f"cloud,{','.join(POSE)},held\n{row}\n")
        assert cause in refusal("grasps", "import", "picks.csv", "--store", "a.db")
    assert contents("a.db")[1] == []


def test_export_merge_prune_and_forget_carry_the_views():
    import_attempts()
    whole = contents("a.db")
    localfit("grasps", "export", "--store", "a.db", "-o", "all.csv")
    localfit("grasps", "import", "all.csv", "--store", "imported.db")
    localfit("grasps", "merge", "a.db", "imported.db", "--store", "merged.db")
    assert contents("imported.db") == contents("merged.db") == whole
    localfit("grasps", "prune", "--store", "a.db", "-o", "small.db", "--max-grasps", 20)
    assert [row in whole[1] for row in contents("small.db")[1]] == [True] * 20
    assert max(len(row[2]) for row in whole[1]) <= 6000
    localfit("grasps", "forget", "--store", "a.db", "--label", "mallet")
    with closing(sqlite3.connect("a.db")) as connection:
        assert connection.execute("SELECT count(*) FROM views").fetchone() == (0,)


def test_a_damaged_view_is_refused_in_a_store_and_in_an_export():
    import_attempts(1)
    text = localfit("grasps", "export", "--store", "a.db").out
    Path("cut.csv").write_text(text.rstrip()[:-7])
    assert "no longer has its view" in refusal("grasps", "import", "cut.csv", "--store", "b.db")
    with closing(sqlite3.connect("a.db")) as connection, connection:
        connection.execute("UPDATE views SET points = zeroblob(600)")
    assert "damaged" in refusal("grasps", "info", "--store", "a.db")


def test_stores_of_other_hands_or_of_none_do_not_mix():
    import_attempts(1)
    other = HAND.with_name("robotiq_2f85.yaml")
    assert "new store" in refusal("grasps", "init", "--store", "a.db", "--hand", other)
    assert "own features" in refusal(
        "grasps", "init", "--store", "a.db", "--object-features", "mass"
    )
    for words in ("--hand", other, "--link", "fr3_hand"), ("--object-features", "length"):
        localfit("grasps", "init", "--store", path := f"{words[0][2:]}.db", *words)
        assert "same hand" in refusal("grasps", "merge", "a.db", "--store", path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_opening: 0.08", "max_opening: 80", "in metres"),
        ("max_opening", "max_openning", "max_openning"),
        ("closing_axis: y", "closing_axis: z", "both close and approach"),
        ("[0.064, 0.208, 0.093]", "0.064", "three sizes"),
        ("fingertip: 0.113", "fingertip: [", "does not describe a hand"),
    ],
)
def test_a_mistake_in_a_hand_is_named(old, new, cause):
    Path("hand.yaml").write_text(HAND.read_text().replace(old, new))
    assert cause in refusal("grasps", "init", "--store", "b.db", "--hand", "hand.yaml")
    assert not Path("b.db").exists()


def test_the_report_draws_the_views_and_the_proposals_and_the_store_can_be_scored():
    import_attempts()
    localfit("fit", "grasps", "--store", "a.db")
    localfit("report", "a.db", "cell/views/0.npy", "-o", "a.html", "--support-height", 0)
    text = " ".join(Page(Path("a.html")).lines)
    assert "4 views, of 1 objects" in text
    assert "A stored view fits 0.npy" in text


def test_a_ply_as_pcl_writes_it_is_read():
    header = "ply\nformat binary_little_endian 1.0\ncomment PCL generated\n"
    header += f"element vertex {len(SEEN)}\n" + "".join(f"property float {x}\n" for x in "xyz")
    header += "element face 0\nelement camera 1\nproperty float view_px\nend_header\n"
    Path("pcl.ply").write_bytes(header.encode() + SEEN.tobytes() + bytes(4))
    np.save("plain.npy", SEEN)
    assert propose("pcl.ply")[0]["x"] == propose("plain.npy")[0]["x"]


def test_a_text_ply_that_lacks_its_last_lines_is_refused():
    lines = trimesh.PointCloud(SEEN).export(file_type="ply", encoding="ascii").splitlines(True)
    Path("half.ply").write_bytes(b"".join(lines[: len(lines) // 2]))
    assert "damaged" in refusal("grasps", "propose", "half.ply", "--store", "a.db")


def test_a_text_pcd_with_spaces_at_its_line_ends_is_read():
    PointCloud.from_xyz_points(SEEN).save("clean.pcd", Encoding.ASCII)
    Path("spaced.pcd").write_bytes(Path("clean.pcd").read_bytes().replace(b"\n", b" \r\n"))
    assert propose("spaced.pcd")[0]["x"] == propose("clean.pcd")[0]["x"]
