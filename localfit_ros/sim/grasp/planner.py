"""A small planner, and the three ways in which it can choose where to grasp."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosgraph_msgs.msg import Clock

from localfit_ros import msg
from localfit_ros.grasp.schema import Grasp
from localfit_ros.harness.graph import Graph
from localfit_ros.nodes.messages import to_features, to_grasp, to_time
from localfit_ros.sim.grasp.mallets import SIZES, Mallet
from localfit_ros.srv import PredictHold, RecallGrasp, RecordGrasp

_CANDIDATES, _RECALLED = 12, 3
_END_MARGIN = 0.01  # Metres. It keeps the fingers on the handle and off the head.
_FROM_ABOVE = (1.0, 0.0, 0.0, 0.0)


class Observation(NamedTuple):
    """All that the planner knows of a mallet. A grasp is its x along the handle."""

    shape: Mallet
    candidates: list[float]  # Best first, as far as shape can tell.


def observe(mallet: Mallet, random: np.random.Generator) -> Observation:
    """Spread candidates along the handle, and prefer those near the shape's centroid."""
    shape = mallet.seen(random)
    shares = (np.arange(_CANDIDATES) + random.random()) / _CANDIDATES
    places = -_END_MARGIN - shares * (shape.handle_length - 2 * _END_MARGIN)
    return Observation(shape, sorted(places.tolist(), key=lambda x: abs(x - shape.balance)))


def without_memory(observation: Observation) -> float:
    return observation.candidates[0]


class Planner:
    """Starts a grasp_memory node, on sim time, and consults it."""

    def __init__(self, graph: Graph, store: Path) -> None:
        self._graph = graph
        self._clock = graph.node.create_publisher(Clock, "clock", 1)
        graph.start("grasp_memory", store=store, object_features=list(SIZES), use_sim_time=True)

    def by_recall(self, observation: Observation) -> float:
        """What held on the most similar mallet, or failing that its own best candidate."""
        return self._options(observation)[0]

    def by_vote(self, observation: Observation) -> float:
        """Of the recalled grasps and its own, the likeliest to hold. A tie goes to the earlier."""
        options = self._options(observation)
        chances = [vote.probability for vote in self._votes(observation, options)]
        return options[int(np.argmax(chances))]

    def flags(self, observation: Observation) -> bool:
        """Whether recall calls the mallet unfamiliar, and the vote promises no hold."""
        return not self._ask(RecallGrasp, "recall", observation).familiar and not any(
            vote.holds for vote in self._votes(observation, observation.candidates)
        )

    def record(self, observation: Observation, x: float, held: bool, time: float) -> None:
        """Store an outcome, `time` seconds into the simulation."""
        stamp = to_time(round(time * 1e9))
        self._clock.publish(Clock(clock=stamp))
        self._ask(RecordGrasp, "record", observation, grasp=_grasp(x), held=held, stamp=stamp)

    def _options(self, observation: Observation) -> list[float]:
        recalled = self._ask(RecallGrasp, "recall", observation, max_grasps=_RECALLED).grasps
        return [found.grasp.pose.position.x for found in recalled] + observation.candidates

    def _votes(self, observation: Observation, places: Sequence[float]) -> list[msg.HoldPrediction]:
        grasps = [_grasp(x) for x in places]
        return list(
            self._ask(PredictHold, "predict_hold", observation, candidates=grasps).predictions
        )

    def _ask(self, kind: Any, service: str, observation: Observation, **fields: Any) -> Any:
        fields["object_features"] = to_features(observation.shape.sizes)
        return self._graph.call_or_raise(kind, f"grasp_memory/{service}", **fields)


def _grasp(x: float) -> msg.Grasp:
    return to_grasp(Grasp(pose=(x, 0.0, 0.0, *_FROM_ABOVE)))
