"""The demo's planner: it meets an object that the store has not seen."""

from dataclasses import replace
from typing import Any

import numpy as np

from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.harness.graph import Graph
from localfit_ros.nodes.messages import to_features, to_grasp
from localfit_ros.srv import PredictHold, RecallGrasp, RecordGrasp

_CANDIDATES = 12


def hold_back(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """What goes into the store, and some tries of one object that stay out of it."""
    outcomes = replace(outcomes, values=np.nan_to_num(outcomes.values))
    groups = outcomes.groups()
    unseen = groups == groups[len(outcomes) // 2]
    return outcomes.rows(~unseen), outcomes.rows(unseen).sample(_CANDIDATES)


def plan(graph: Graph, unseen: Outcomes) -> list[str]:
    """Recall, predict and record, and tell the story. Outcomes come from the held-back tries."""
    schema = unseen.schema
    described = dict(zip(schema.object_features, unseen.values[0], strict=False))
    features = to_features(described)
    candidates = [to_grasp(schema.grasp(row)) for row in unseen.values]

    def ask(kind: Any, name: str, **fields: Any) -> Any:
        fields.setdefault("object_features", features)
        return graph.call_or_raise(kind, f"grasp_memory/{name}", **fields)

    recalled = ask(RecallGrasp, "recall")
    story = [f"recall: {recalled.status.message}"]
    if recalled.grasps:
        chance = recalled.grasps[0].hold_probability
        nearest = recalled.object_label or "unnamed"
        story = [
            f"recall: the nearest object is {nearest}, and its best grasp scores {chance:.2f}."
        ]
    votes = ask(PredictHold, "predict_hold", candidates=candidates).predictions
    chances = [vote.probability for vote in votes]
    best = int(np.argmax(chances))
    held, label = bool(unseen.held[best]), unseen.labels[best]
    story.append(
        f"predict_hold: {len(votes)} candidates score {min(chances):.2f} to {max(chances):.2f}. "
        f"The best one {'held' if held else 'slipped'}."
    )
    ask(RecordGrasp, "record", grasp=candidates[best], held=held, object_label=label)
    after = ask(PredictHold, "predict_hold", candidates=[candidates[best]]).predictions[0]
    story.append(
        f"record: with that outcome stored, the same grasp scores {after.probability:.2f}."
    )
    if described:
        name = max(described, key=lambda name: abs(described[name]))
        mistaken = to_features(described | {name: described[name] * 1000})
        reply = ask(RecallGrasp, "recall", object_features=mistaken)
        answer = "familiar" if reply.familiar else f"unfamiliar, and {reply.blame} is blamed"
        story.append(f"With {name} 1000 times too large, the object is {answer}.")
    return story
