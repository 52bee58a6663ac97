import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.typesys import Stores

from localfit_ros.errors import FileError, InputError
from localfit_ros.logs import LogReader, is_bag, read_log, write_bag
from support.bags import BagBuilder
from support.data import shared

CONTROLLER_POINTS = {"reference": ([9], [0.5]), "feedback": ([1], [0.4]), "output": ([], [], [7])}


def short_motion(distribution=Stores.ROS2_JAZZY):
    bag = BagBuilder(distribution)
    bag.joint_state(1.0, {"a": 0.1, "b": 0.2})
    bag.joint_state(1.1, {"b": 0.4, "a": 0.3})
    return bag


def assert_short_motion(path):
    assert is_bag(path)
    log = read_log(path)
    assert log.joints == ("a", "b")
    assert log.time.tolist() == [1.0, 1.1]
    assert log.position.tolist() == [[0.1, 0.2], [0.3, 0.4]]


@pytest.mark.parametrize("part", ["", "metadata.yaml", "run*"])
@pytest.mark.parametrize(
    ("storage", "compression"), [("MCAP", None), ("SQLITE3", None), ("SQLITE3", "FILE")]
)
def test_a_bag_is_read_by_its_folder_or_any_file_in_it(tmp_path, storage, compression, part):
    folder = short_motion().save(tmp_path / "run", storage, compression)
    assert_short_motion(next(folder.glob(part)) if part else folder)


@pytest.mark.parametrize(("storage", "compression"), [("MCAP", "STORAGE"), ("SQLITE3", "MESSAGE")])
def test_a_bag_compressed_within_is_read(tmp_path, storage, compression):
    assert_short_motion(short_motion().save(tmp_path / "run", storage, compression))


def test_a_folder_that_lost_its_metadata_is_read(tmp_path):
    folder = short_motion().save(tmp_path / "run")
    (folder / "metadata.yaml").unlink()
    assert_short_motion(folder)


@pytest.mark.parametrize("distribution", [Stores.ROS1_NOETIC, Stores.ROS2_JAZZY])
def test_a_name_ending_in_bag_may_be_of_either_ros(tmp_path, distribution):
    assert_short_motion(short_motion(distribution).save(tmp_path / "run.bag"))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_truncated_bag_is_refused_by_name(tmp_path, storage):
    file = next(short_motion().save(tmp_path / "run", storage).glob("run*"))
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(
        FileError, match=f"{file.name} (cannot be read as a bag|ends before its first)"
    ):
        read_log(file)


@pytest.mark.parametrize(("name", "cause"), [("", "no metadata.yaml"), ("x.mcap", "not exist")])
def test_a_path_with_no_bag_is_refused(tmp_path, name, cause):
    with pytest.raises(FileError, match=cause):
        read_log(tmp_path / name)


def test_joint_states_is_preferred_to_other_topics(tmp_path):
    bag = short_motion()
    bag.joint_state(1.2, {"c": 1}, topic="/commands")
    path = bag.save(tmp_path / "run")
    assert_short_motion(path)
    assert read_log(path, topic="commands").joints == ("c",)
    with pytest.raises(InputError, match=r"on /other; .* /commands, /joint_states"):
        read_log(path, topic="/other")


@pytest.mark.parametrize("humble", [False, True])
def test_controller_state_gives_feedback_reference_and_output(tmp_path, humble):
    bag = BagBuilder()
    bag.controller_state(1.0, ["a"], CONTROLLER_POINTS, humble=humble)
    path = bag.save(tmp_path / "run", "SQLITE3") / "run.db3"
    if humble:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DELETE FROM message_definitions")
            database.execute("UPDATE schema SET schema_version = 3")
    log = read_log(path)
    channels = (log.position, log.velocity, log.reference_velocity, log.effort)
    assert [channel.item() for channel in channels] == [1, 0.4, 0.5, 7]


def test_the_corrected_controllers_effort_includes_the_correction(tmp_path):
    bag = BagBuilder()
    bag.controller_state(1.0, ["a"], CONTROLLER_POINTS | {"feedback": ([1], [0.4], [20])})
    log = read_log(bag.save(tmp_path / "run", "MCAP"))
    assert (log.effort.item(), log.effort_is_command) == (20, True)


def test_a_written_bag_reads_back(tmp_path, swing):
    write_bag(tmp_path / "run", swing)
    log = read_log(tmp_path / "run")
    assert_allclose(log.time, swing.time, rtol=0, atol=1e-9)
    for channel in ("position", "velocity", "effort"):
        assert_array_equal(getattr(log, channel), getattr(swing, channel))


def test_a_written_bag_keeps_the_order_of_a_looping_log(tmp_path, swing):
    looped = swing.rows(np.tile(np.arange(100), 2))
    write_bag(tmp_path / "run", looped)
    assert_array_equal(
        [m.position for m in LogReader().messages(tmp_path / "run")], looped.position
    )


def test_a_bag_is_never_overwritten(tmp_path, swing):
    with pytest.raises(FileError, match="give a new name"):
        write_bag(tmp_path, swing)


def test_a_real_bag_with_two_topics_asks_which():
    path = shared("bags/hebi_ros1.bag")
    with pytest.raises(InputError, match="/hebi/joint_commands, /hebi/joint_states"):
        read_log(path)
    assert read_log(path, topic="/hebi/joint_states").position.shape == (2911, 3)


def test_a_real_bag_without_definitions_is_read():
    log = read_log(shared("bags/kuka_med_ros2"))
    assert log.effort.shape == (2839, 7)
    assert log.valid.all()


def test_a_real_bag_equals_its_csv():
    bag, table = read_log(shared("ur10e/train_a_bag")), read_log(shared("ur10e/train_a.csv"))
    assert_allclose(bag.select(table.joints).effort, table.effort, rtol=1e-6)
