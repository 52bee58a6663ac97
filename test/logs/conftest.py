import numpy as np
import pytest

from localfit_ros.logs import JointLog, read_table


@pytest.fixture
def csv_file(tmp_path):
    """Saves text as a file, byte for byte."""

    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode())
        return path

    return save


@pytest.fixture
def table_of(csv_file):
    return lambda text: read_table(csv_file(text))


@pytest.fixture
def swing():
    """Two joints swinging for a second, at 100 Hz."""
    time = 50 + np.arange(100) / 100
    phase = time[:, None] + [0, 1]
    return JointLog.of(
        "swing", ("a", "b"), time, np.sin(phase), velocity=np.cos(phase), effort=2 * np.cos(phase)
    )
