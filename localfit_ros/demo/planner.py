"""The demo's two examples of calling the grasp_memory node.

One describes objects by numeric features, such as their sizes, and the other by point clouds.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.graph import Graph
from localfit_ros.harness.objects import random_object
from localfit_ros.harness.picking import Picker, tip_frame
from localfit_ros.nodes.messages import to_features, to_grasp
from localfit_ros.report.verdicts import Verdict
from localfit_ros.srv import PredictHold, RecallGrasp, RecordGrasp

_CANDIDATES, _ATTEMPTS = 12, 6  # Grasps scored by features, and grasps attempted on point clouds.
_TILT = 0.6  # The camera's angle from the vertical, in radians.
_LONGEST_LEVER = 0.025  # A grasp succeeds within this many metres of the centre of mass.


def hold_back(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """Split grasp attempts so that one object is held out, to act as a new object in the demo.

    Returns:
        The attempts on all other objects, and a small sample of the attempts on the held-out one.
    """
    outcomes = replace(outcomes, values=np.nan_to_num(outcomes.values))
    groups = outcomes.groups()
    unseen = groups == groups[len(outcomes) // 2]
    return outcomes.rows(~unseen), outcomes.rows(unseen).sample(_CANDIDATES)


def pick_by_features(graph: Graph, unseen: Outcomes) -> list[str]:
    """Call grasp_memory's recall, predict_hold and record services for an object it has not seen.

    `unseen` holds attempts on that object, which supply the candidate grasps and their true
    outcomes.

    Returns:
        A line of text for the user about each reply.
    """
    features = dict(zip(unseen.schema.object_features, unseen.values[0], strict=False))
    grasps = [to_grasp(unseen.schema.grasp(row)) for row in unseen.values]

    def ask(kind: Any, name: str, **fields: Any) -> Any:
        fields.setdefault("object_features", to_features(features))
        return graph.call_or_raise(kind, f"grasp_memory/{name}", **fields)

    def predict() -> list[float]:
        reply = ask(PredictHold, "predict_hold", candidates=grasps)
        return [prediction.probability for prediction in reply.predictions]

    reply, scores = ask(RecallGrasp, "recall"), predict()
    recalled, best = reply.status.message, int(np.argmax(scores))
    if reply.grasps:
        label, score = reply.object_label or "unnamed", reply.grasps[0].hold_probability
        recalled = f"the nearest object is {label}, and its best grasp scores {score:.2f}."
    held = bool(unseen.held[best])
    ask(RecordGrasp, "record", grasp=grasps[best], held=held, object_label=unseen.labels[best])
    after = predict()[best]
    story = [
        f"recall: {recalled}",
        f"predict_hold: {len(scores)} candidates score {min(scores):.2f} to {max(scores):.2f}.",
        f"record: the best one {'held' if held else 'slipped'}, and now scores {after:.2f}.",
    ]
    if features:
        name = max(features, key=lambda name: abs(features[name]))
        features[name] *= 1000
        reply = ask(RecallGrasp, "recall")
        answer = "familiar" if reply.familiar else f"unfamiliar, and {reply.blame} is blamed"
        story.append(f"With {name} 1000 times too large, the object is {answer}.")
    return story


def pick_by_clouds(picker: Picker) -> Verdict:
    """Let grasp_memory learn to pick a mallet from point clouds, and return a table of attempts.

    The mallet's steel head makes it balance far from its middle. No physics is simulated: a grasp
    succeeds if it is close to the centre of mass.
    """
    random = np.random.default_rng(0)
    mallet = random_object(random, "mallet")
    table = [["attempt", "source", "predicted success", "from centre of mass (mm)", "outcome"]]
    for number in range(1, _ATTEMPTS + 1):
        mallet = mallet._replace(yaw=random.uniform(-np.pi, np.pi))
        grasp = picker.propose(depth_view(mallet.parts(), random, _TILT))[0]
        lever = float(np.linalg.norm((tip_frame(grasp)[3] - mallet.balance())[:2]))
        picker.record(grasp, held := lever < _LONGEST_LEVER, mallet.kind)
        figures = f"{grasp.hold_probability:.2f}", f"{1000 * lever:.0f}"
        table.append([str(number), grasp.source, *figures, "held" if held else "slipped"])
    headline = "grasp_memory, from an empty store, on depth views of a mallet with a steel head."
    remark = f"Here a grasp holds within {1000 * _LONGEST_LEVER:.0f} mm of the centre of mass."
    return Verdict(headline, table, [remark])
