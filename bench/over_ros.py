"""What the nodes add to the delay of ROS itself."""

import numpy as np

from bench.made_up import FEATURES, grasp_rows, grasp_store
from bench.measure import race, show
from bench.stream import ECHO, Stream
from localfit_ros.harness.graph import Graph
from localfit_ros.msg import Grasp
from localfit_ros.nodes.messages import to_features
from localfit_ros.srv import PredictHold

with Graph() as graph:
    graph.start("grasp_memory", store=grasp_store(graph.folder / "grasps.db", 10_000))
    graph.start_program([ECHO], [], {})
    asked = [to_features(dict(zip(FEATURES, row, strict=True))) for row in grasp_rows(1600, 1)[0]]
    one = [Grasp()]

    def call(node):
        service = f"{node}/predict_hold"
        return lambda i: graph.call(PredictHold, service, object_features=asked[i], candidates=one)

    rivals = {"empty service": call("echo"), "ours": call("grasp_memory")}
    for _ in range(3):
        show("predict_hold", race(rivals, calls=50, rounds=30))

with Graph() as graph:
    stream, subjects = (
        Stream(graph),
        {"echo": {}, "friction": {}, "learning": {"learn": True, "checkpoint_period": 0}},
    )
    for subject, parameters in subjects.items():
        stream.add(subject, **parameters)
    blocks = [{name: stream.run(name, 500, 2) for name in subjects} for _ in range(7)]
    medians = {
        name: np.median([np.median(block[name][0]) for block in blocks]) for name in subjects
    }
    show("Delay at 500 Hz with the gate running", medians)
    for name in subjects:
        delays, shares = zip(*(block[name] for block in blocks), strict=True)
        slow = np.percentile(np.concatenate(delays), 99)
        print(f"{name}: {np.mean(shares):.2%} answered, 99th percentile {slow:.0f} us")
    for rate in (750, 1000, 1500, 3000):
        delays, share = stream.run("friction", rate, 2)
        early, late = map(np.median, np.array_split(delays, 2))
        print(f"{stream.achieved:.0f} Hz: {share:.1%} answered, {early:.0f} then {late:.0f} us")
