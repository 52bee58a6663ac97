import pytest

from localfit_ros.harness.graph import Graph


@pytest.fixture
def graph(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    with Graph() as private:
        yield private
