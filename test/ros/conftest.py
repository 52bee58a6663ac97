import pytest

from localfit_ros.harness.graph import Graph


@pytest.fixture
def graph(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    with Graph() as private:
        yield private


@pytest.fixture(scope="module")
def shared_graph():
    """For one node that several tests use. Each must leave it as it was."""
    with Graph() as private:
        yield private
