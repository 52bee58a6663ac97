import numpy as np
import pytest

from localfit_ros import modelfile
from localfit_ros.errors import FileError

GATE = modelfile.Format("gate", 1)


@pytest.fixture
def path(tmp_path):
    modelfile.save(tmp_path / "model.npz", GATE, {"limit": 1.5}, {"known": np.eye(2)})
    return tmp_path / "model.npz"


def test_a_model_comes_back_as_it_was_saved(path):
    with modelfile.opened(path, GATE) as (header, arrays):
        assert header["limit"] == 1.5
        assert arrays["known"].tolist() == [[1, 0], [0, 1]]


def test_a_newer_format_is_refused_and_not_overwritten(path):
    modelfile.save(path, GATE, {"format": 99}, {})
    before = path.read_bytes()
    with pytest.raises(FileError, match=r"format 99.*upgrade"), modelfile.opened(path, GATE):
        pass
    with pytest.raises(FileError, match="left as it is"):
        modelfile.save(path, GATE, {}, {})
    assert path.read_bytes() == before


def test_another_kind_of_file_is_not_overwritten(path, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("time\n1\n")
    for target in (log, path):
        with pytest.raises(FileError, match=target.name):
            modelfile.save(target, modelfile.Format("friction", 1), {}, {})
    assert log.read_text() == "time\n1\n"


def test_a_failed_write_leaves_the_old_file_and_no_draft(path):
    before = path.read_bytes()

    def write_half():
        with modelfile.atomic_write(path) as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(FileError, match="No space"):
        write_half()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


@pytest.mark.parametrize("name", ["header", "known"])
def test_pickles_are_never_loaded(path, tmp_path, name):
    with np.load(path) as archive:
        arrays = dict(archive) | {name: np.array([Trap(tmp_path / "ran")])}
    np.savez(path, **arrays)
    with pytest.raises(FileError, match="damaged"):
        modelfile.kind_of(path)
    assert not (tmp_path / "ran").exists()
