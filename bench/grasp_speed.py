"""One hold query beside scikit-learn; and the node's start, memory and `record` as stores grow."""

import time

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.made_up import FEATURES, grasp_rows, grasp_store
from bench.measure import megabytes, race, show
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import id_texts
from localfit_ros.grasp.schema import Grasp
from localfit_ros.harness.graph import Graph
from localfit_ros.nodes.messages import to_features
from localfit_ros.srv import PredictHold, RecordGrasp

QUERIES, _ = grasp_rows(1000, seed=1)
NAMED = [dict(zip(FEATURES, row, strict=True)) for row in QUERIES.tolist()]


def query(path, count):
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(15, weights="distance"))
    peer.fit(*grasp_rows(count))
    with GraspMemory(path) as memory:
        experience, candidates, found = memory.experience, [Grasp()], []
        rivals = {
            "ours": lambda i: memory.predict_hold(NAMED[i], candidates),
            "scikit-learn": lambda i: peer.predict_proba(QUERIES[i : i + 1]),
        }
        times = race(rivals)
        for named in NAMED[:200]:
            point = experience.space.points(experience.schema.values(named, candidates))
            squared = ((experience.index.points - point) ** 2).sum(axis=1)
            nearest = id_texts(experience.outcomes.ids[np.argpartition(squared, 15)[:15]])
            found.append(len({*nearest} & {*memory.predict_hold(named, candidates)[0].voter_ids}))
    show(f"One query, {count} grasps, recall {np.mean(found) / 15:.3f}", times)


def start(graph, path, count):
    began = time.monotonic()
    node = graph.start("grasp_memory", f"__node:=memory{count}", store=path)
    graph.call(PredictHold, f"memory{count}/predict_hold", object_features=to_features(NAMED[0]))
    took, peak = time.monotonic() - began, megabytes(node.pid, "VmHWM")
    print(f"Node on {count} grasps: ready in {took:.1f} s, peak {peak:.0f} MB")
    service = f"memory{count}/record"
    return lambda i: graph.call(RecordGrasp, service, object_features=to_features(NAMED[i])).id[0]


with Graph() as private:
    records = {}
    for size in (10_000, 100_000, 1_000_000):
        store = grasp_store(private.folder / f"{size}.db", size)
        query(store, size)
        records[f"at {size}"] = start(private, store, size)
    show("record over ROS", race(records, calls=30))
