import pytest

from localfit_ros.harness.graph import Graph
from support.forked import ForkingGraph


@pytest.fixture
def ros_home(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))


@pytest.fixture
def graph(ros_home):
    """A graph for one test. Each node that is still running must exit cleanly on SIGTERM."""
    with ForkingGraph() as private:
        yield private
        private.assert_clean_exits()


@pytest.fixture
def cold_graph(ros_home):
    """A graph whose nodes each start in a new interpreter, as they do for users."""
    with Graph() as private:
        yield private


@pytest.fixture(scope="module")
def shared_graph():
    """A graph for a node that several tests use. Each test must leave the node as it found it."""
    with ForkingGraph() as private:
        yield private
