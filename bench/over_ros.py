"""What the nodes add to the delay of ROS itself."""

import numpy as np

from bench.made_up import FEATURES, grasp_rows, grasp_store
from bench.measure import race, show
from bench.stream import ECHO, Stream
from localfit_ros.harness.graph import Graph
from localfit_ros.msg import Grasp
from localfit_ros.nodes.messages import to_features
from localfit_ros.srv import PredictHold

ROUNDS = 5

with Graph() as graph:
    for size in (100, 10_000):
        store = grasp_store(graph.folder / f"{size}.db", size)
        graph.start("grasp_memory", f"__node:=store{size}", store=store)
    graph.start_program([ECHO], [], {})
    asked = [to_features(dict(zip(FEATURES, row, strict=True))) for row in grasp_rows(1800, 1)[0]]
    one = [Grasp()]

    def call(node):
        service = f"{node}/predict_hold"
        return lambda i: graph.call(PredictHold, service, object_features=asked[i], candidates=one)

    nodes = {"empty service": "echo", "100 grasps": "store100", "10,000 grasps": "store10000"}
    rivals = {name: call(node) for name, node in nodes.items()}
    show("predict_hold", race(rivals, calls=300, rounds=ROUNDS))

with Graph() as graph:
    stream = Stream(graph)
    subjects = {"echo": {}, "friction": {}, "learning": {"learn": True, "checkpoint_period": 0}}
    for subject, parameters in subjects.items():
        stream.add(subject, **parameters)
    for rate in (500, 1000, 2000):
        rounds = [{name: stream.run(name, rate, 3) for name in subjects} for _ in range(ROUNDS)]
        medians = {
            name: np.median([np.median(one[name][0]) for one in rounds]) for name in subjects
        }
        show(f"Delay at {stream.achieved:.0f} Hz with the gate running", medians)
        for name in subjects:
            delays, shares = zip(*(one[name] for one in rounds), strict=True)
            slow = np.percentile(np.concatenate(delays), 99)
            print(f"  {name}: {np.median(shares):.2%} answered, 99th percentile {slow:.0f} us")
