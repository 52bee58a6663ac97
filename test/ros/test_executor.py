"""The nodes' executor, on a small node in this process."""

from threading import Event

import pytest
from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from localfit_ros.nodes.base.endpoints import Service
from localfit_ros.nodes.base.executor import Executor
from localfit_ros.nodes.base.node import LATEST
from localfit_ros.nodes.base.serving import ServingNode


@pytest.fixture
def node(graph):
    served = ServingNode("served", context=graph.node.context, namespace=graph.namespace)
    served.create_timer(0.01, lambda: None)  # So that `spin_once` always returns.
    yield served
    served.destroy_node()


def ask(graph, name):
    return graph.client(Trigger, name).call_async(Trigger.Request())


def test_a_request_does_not_wait_behind_an_input_that_the_node_cannot_keep_up_with(graph, node):
    publisher, handled, answered_at = node.create_publisher(Empty, "flood", 10), [], []

    def fall_behind(message):
        handled.append(message)
        for _ in range(5):
            publisher.publish(message)

    node.create_subscription(Empty, "flood", fall_behind, LATEST)
    node.serve(Service("stop", Trigger), lambda *_: answered_at.append(len(handled)))
    executor = Executor(node, node.wake)
    while len(handled) < 500:
        publisher.publish(Empty())
        executor.spin_once()
    ask(graph, "stop")
    graph.wait(lambda: executor.spin_once() or answered_at, "the request")
    assert answered_at[0] < 550  # A queue of events would by now hold thousands.


def test_requests_that_await_a_thread_are_answered_in_order_and_hold_up_no_other(graph, node):
    release, begun, finished = Event(), [], []

    async def slow(_, response):
        begun.append(number := len(begun))
        await node.run_in_thread(lambda: release.wait(60))
        finished.append(number)

    node.serve(Service("slow", Trigger), slow)
    node.serve(Service("faulty", Trigger), lambda *_: 1 / 0)
    executor = Executor(node, node.wake)
    replies, faulty = [ask(graph, "slow") for _ in range(3)], ask(graph, "faulty")
    graph.wait(lambda: executor.spin_once() or (faulty.done() and len(begun) == 3), "the requests")
    assert (faulty.result().success, finished) == (False, [])
    assert "Internal error: ZeroDivisionError" in faulty.result().message
    release.set()
    graph.wait(lambda: executor.spin_once() or all(one.done() for one in replies), "the replies")
    assert finished == [0, 1, 2]
    assert all(reply.result().success for reply in replies)
