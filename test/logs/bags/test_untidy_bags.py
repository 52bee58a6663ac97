"""Reading bags that are unfinished, split or damaged, or that have unrelated topics."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer

from localfit_ros.errors import FileError
from localfit_ros.logs import Layout, LogReader, read_log
from support.bags import BagBuilder
from support.urdfs import joint, robot

ROWS = 1200
UNRELATED = [
    ("/go/_action/feedback", "control_msgs/action/Go_FeedbackMessage", "unknown", ""),
    ("/go/_service_event", "my/srv/Go_Event", "ros2msg", "=" * 80 + "\nSRV: my/srv/Go\n---\n"),
    ("/vendor", "vendor/msg/X", "", ""),
    ("/letter", "std_msgs/msg/Char", "ros2msg", "char data\n"),
]


def motion(rows=range(ROWS)):
    bag = BagBuilder()
    for row in rows:
        bag.joint_state(1 + row / 100, {"a": np.sin(row / 100)})
    return bag


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def assert_read(path, least=ROWS, *, unfinished):
    """Check that the log is the start of the recording, and that the files are unchanged."""
    folder = path if path.is_dir() else path.parent
    before, log = contents(folder), read_log(path)
    assert len(log) >= least
    assert log.position[:, 0].tolist() == np.sin(np.arange(len(log)) / 100).tolist()
    assert ("not closed by its recorder" in "".join(log.notes)) == unfinished
    assert contents(folder) == before


def save_mcap(path, others=(), **options):
    """Write the motion with the mcap library, which has options that rosbags lacks."""
    source = motion().save(path.parent / "source")
    with next(source.glob("*.mcap")).open("rb") as old, path.open("wb") as new:
        writer, records = Writer(new, **options), list(make_reader(old).iter_messages())
        writer.start("ros2")
        for topic, kind, encoding, text in others:
            schema = writer.register_schema(kind, encoding, text.encode())
            writer.add_message(writer.register_channel(topic, "cdr", schema), 1, b"junk", 1)
        schema = writer.register_schema(records[0][0].name, "ros2msg", records[0][0].data)
        channel = writer.register_channel("/joint_states", "cdr", schema)
        for _, _, message in records:
            writer.add_message(channel, message.log_time, message.data, message.log_time)
        writer.finish()
    shutil.rmtree(source)
    return path


def test_other_topics_in_sqlite_are_never_decoded(tmp_path):
    folder = motion().save(tmp_path / "run", "SQLITE3")
    with closing(sqlite3.connect(folder / "run.db3")) as database, database:
        for topic, kind, encoding, text in UNRELATED:
            added = database.execute(
                "INSERT INTO topics VALUES(NULL,?,?,'cdr','?','')", (topic, kind)
            )
            database.execute("INSERT INTO messages VALUES(NULL,?,1,'junk')", (added.lastrowid,))
            query = "INSERT INTO message_definitions VALUES(NULL,?,?,?,'')"
            database.execute(query, (kind, encoding, text))
    assert_read(folder, unfinished=False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_chunking": False},
        {"index_types": IndexType.NONE},
        {"use_statistics": False},
        {"repeat_channels": False},
        {"index_types": IndexType.CHUNK},
    ],
    ids=str,
)
def test_other_topics_in_mcap_are_never_decoded(tmp_path, options):
    assert_read(save_mcap(tmp_path / "run.mcap", UNRELATED, **options), unfinished=False)


def test_rows_in_sqlites_write_ahead_log_are_read(tmp_path):
    live = motion().save(tmp_path / "live", "SQLITE3")
    (live / "metadata.yaml").unlink()
    with closing(sqlite3.connect(live / "live.db3", isolation_level=None)) as database:
        late = database.execute("SELECT * FROM messages WHERE id > 800").fetchall()
        database.executescript("DELETE FROM messages WHERE id > 800; PRAGMA journal_mode = WAL;")
        database.execute("BEGIN")
        database.executemany("INSERT INTO messages VALUES(?,?,?,?)", late)
        database.execute("COMMIT")
        killed = shutil.copytree(live, tmp_path / "killed")
    assert_read(killed, unfinished=True)
    assert_read(killed / "live.db3", unfinished=True)


def test_sqlite_that_is_cut_short_gives_its_first_rows(tmp_path):
    file = motion().save(tmp_path / "run", "SQLITE3") / "run.db3"
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DROP INDEX IF EXISTS timestamp_idx; VACUUM;")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    assert_read(file, ROWS // 3, unfinished=True)


@pytest.mark.parametrize(
    "options",
    [{"compression": one, "chunk_size": 8000} for one in CompressionType]
    + [{"compression": CompressionType.NONE}, {"use_chunking": False}],
    ids=str,
)
def test_mcap_with_no_footer_gives_every_whole_message(tmp_path, options):
    file = save_mcap(tmp_path / "run_0.mcap", **options)
    whole = file.read_bytes()
    for share in (0.5, 0.51, 0.77, 0.9999):
        file.write_bytes(whole[: int(share * len(whole))])
        assert_read(tmp_path, int((share - 0.1) * ROWS), unfinished=True)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_the_parts_of_a_split_bag_are_read_in_order_without_complete_metadata(tmp_path, storage):
    (folder := tmp_path / "run").mkdir()
    for number, rows in enumerate(np.split(np.arange(ROWS), 12)):
        file = next(motion(rows).save(tmp_path / f"run_{number}", storage).glob("run*"))
        shutil.copy(file, folder)
    (folder / f"run_12{file.suffix}").touch()
    assert_read(folder, unfinished=True)
    for metadata in ("", (tmp_path / "run_0" / "metadata.yaml").read_text()):
        (folder / "metadata.yaml").write_text(metadata)
        assert_read(folder, unfinished=True)


def test_a_lost_part_and_a_folder_of_several_bags_are_refused(tmp_path):
    one, other = (motion(range(9)).save(tmp_path / name) for name in ("one", "other"))
    (other / "other.mcap").rename(one / "other.mcap")
    with pytest.raises(FileError, match=r"lacks 'other\.mcap'"):
        read_log(other)
    assert len(read_log(one)) == 9
    (one / "metadata.yaml").unlink()
    with pytest.raises(FileError, match="several bags"):
        read_log(one)


def test_a_path_may_have_characters_that_are_special_in_a_url(tmp_path):
    folder = motion().save(tmp_path / "run", "SQLITE3")
    for name in ("run #2", "what?", "100%25 speed"):
        folder = folder.rename(tmp_path / name)
        assert_read(folder, unfinished=False)


def test_humbles_older_state_topic_is_read(tmp_path):
    bag = BagBuilder()
    bag.controller_state(1, ["a"], {"desired": ([9], [0.5]), "actual": ([1], [0.4])}, humble=True)
    log = read_log(bag.save(tmp_path / "run"))
    assert (log.position.item(), log.velocity.item(), log.reference_velocity.item()) == (
        1,
        0.4,
        0.5,
    )


def test_an_mcap_file_of_another_program_is_refused_with_its_encoding(tmp_path):
    with (path := tmp_path / "other.mcap").open("wb") as stream:
        (writer := Writer(stream)).start()
        schema = writer.register_schema("sensor_msgs/msg/JointState", "jsonschema", b"{}")
        writer.add_message(writer.register_channel("/joint_states", "json", schema), 1, b"{}", 1)
        writer.finish()
    with pytest.raises(FileError, match=r"holds no ROS messages: .* 'json'"):
        read_log(path)


def test_one_compressed_part_is_read_alone_and_a_gap_is_refused(tmp_path):
    folder = motion(range(9)).save(tmp_path / "run_0", "SQLITE3", "FILE")
    for number in (1, 3):
        shutil.copy(folder / "run_0.db3.zstd", folder / f"run_{number}.db3.zstd")
    assert len(read_log(folder / "run_1.db3.zstd")) == 9
    with pytest.raises(FileError, match="lacks its part 2"):
        read_log(folder)


def test_a_damaged_message_is_skipped_and_counted(tmp_path):
    file = motion().save(tmp_path / "run", "SQLITE3") / "run.db3"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 30) WHERE id = 50")
    log = read_log(file)
    assert (len(log), log.notes) == (ROWS - 1, (f"Skipped 1 damaged messages in {file}.",))


def test_a_stamp_that_stands_still_is_replaced_by_the_time_of_recording(tmp_path):
    bag = BagBuilder()
    for position in (0.1, 0.2):
        bag.joint_state(5, {"a": position})
    assert read_log(bag.save(tmp_path / "run")).time.tolist() == [100, 100.01]


def test_the_urdfs_arm_is_followed_beside_a_hand_with_more_joints(tmp_path):
    bag = motion(range(9))
    for row in range(9):
        bag.joint_state(1 + row / 100, {"thumb": 0, "index": 0})
    assert LogReader(urdf=robot(joint("a"))).read(bag.save(tmp_path / "run")).joints == ("a",)


def test_a_second_arm_can_be_chosen_over_one_whose_names_agree(tmp_path):
    (bag := BagBuilder()).joint_state(1, {"a": 1, "b": 2, "r_a": 3, "r_b": 4})
    reader = LogReader(layout=Layout(joints=["r_a", "r_b"]))
    assert reader.read(bag.save(tmp_path / "run"), ["a", "b"]).position.tolist() == [[3, 4]]


def test_a_bag_is_opened_once_for_its_urdf_its_joint_names_and_its_rows(tmp_path):
    (bag := motion(range(9))).description(robot(joint("A")))
    paths, reader = [bag.save(tmp_path / "run", "SQLITE3", "FILE")], LogReader()
    urdf, _ = reader.recorded_urdf(paths)
    next(paths[0].glob("*.zstd")).write_bytes(b"")  # Opening the bag again would now fail.
    (log,) = replace(reader, urdf=urdf).spelled_as_recorded(paths).read_all(paths)
    assert (log.joints, len(log)) == (("a",), 9)
