"""Ten minutes at 500 Hz: does memory grow?"""

from bench.measure import megabytes
from bench.stream import Stream
from localfit_ros.harness.graph import Graph

with Graph() as graph:
    stream = Stream(graph)
    nodes = {"friction": stream.add("friction"), "gate": stream.gate}
    for minute in range(1, 11):
        _, share = stream.run("friction", 500, 60)
        memory = ", ".join(f"{name} {megabytes(node.pid):.1f} MB" for name, node in nodes.items())
        print(f"Minute {minute}: {share:.2%} answered; {memory}")
