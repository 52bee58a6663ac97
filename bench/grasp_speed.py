"""One hold query beside scikit-learn; recall; and the node's start, memory and `record`."""

import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.made_up import FEATURES, grasp_rows, grasp_store
from bench.measure import megabytes, race, show
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import id_texts
from localfit_ros.grasp.query.constants import NEIGHBOURS
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecallOptions, recall
from localfit_ros.grasp.schema import Grasp
from localfit_ros.harness.graph import Graph
from localfit_ros.nodes.messages import to_features
from localfit_ros.srv import PredictHold, RecordGrasp
from support.grasps import LONG, TURNS, history, sized

QUERIES, _ = grasp_rows(1000, seed=1)
NAMED = [dict(zip(FEATURES, row, strict=True)) for row in QUERIES.tolist()]


def query(path, count):
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(15, weights="distance"))
    peer.fit(*grasp_rows(count))
    with GraspMemory(path) as memory:
        index, candidates, found = memory.index, [Grasp()], []
        rivals = {
            "ours": lambda i: memory.predict_hold(NAMED[i], candidates),
            "scikit-learn": lambda i: peer.predict_proba(QUERIES[i : i + 1]),
        }
        times = race(rivals)
        for named in NAMED[:500]:
            space, neighbours = index.space, index.neighbours
            point = space.points(space.coordinates(index.schema.values(named, candidates)))
            nearest = ((neighbours.points - point) ** 2).sum(axis=1).argmin()
            found.append(nearest in neighbours.candidates(point, NEIGHBOURS))
    show(f"One query, {count} grasps, nearest found {np.mean(found):.3f}", times)


def recall_cost(title, scatter, excluded=0, turns=()):
    """One part's tries, scattered by so many metres about one pose."""
    rivals, peaks = {}, []
    for count in (20, 100_000):
        random = np.random.default_rng(0)
        tries = history([(LONG, 0, random.random(count) < 0.95)])
        tries.values[:, 4:7] += random.normal(0, scatter, (count, 3))
        asked = RecallOptions(exclude_ids=id_texts(tries.ids[:excluded]), symmetries=turns)
        call = partial(recall, FeatureIndex(tries), sized(LONG), asked)
        rivals[f"{count} tries"] = lambda _, call=call: call()
        call()
        tracemalloc.start()
        call()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    show(f"Recall, {title}, peak {peaks[0]:.2f} and {peaks[1]:.2f} MB", race(rivals, calls=20))


def start(graph, path, count):
    began = time.monotonic()
    node = graph.start("grasp_memory", f"__node:=memory{count}", store=path)
    graph.call(PredictHold, f"memory{count}/predict_hold", object_features=to_features(NAMED[0]))
    took, peak = time.monotonic() - began, megabytes(node.pid, "VmHWM")
    print(f"Node on {count} grasps: ready in {took:.1f} s, peak {peak:.0f} MB")
    service = f"memory{count}/record"
    return lambda i: graph.call(RecordGrasp, service, object_features=to_features(NAMED[i])).id[0]


recall_cost("one grasp", 0)
recall_cost("grasps 1 cm apart", 0.01)
recall_cost("no grasp twice", 0.3)
recall_cost("359 symmetries, 10 excluded", 0.01, excluded=10, turns=TURNS)
with Graph() as private:
    records = {}
    for size in (10_000, 100_000, 1_000_000):
        store = grasp_store(private.folder / f"{size}.db", size)
        query(store, size)
        records[f"at {size}"] = start(private, store, size)
    show("record over ROS", race(records, calls=30))
