"""What `fit grasps` chose, as a store keeps it."""

import json
from dataclasses import dataclass, replace

from localfit_ros.grasp.database import explained
from localfit_ros.grasp.metric import Metric
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.store import GraspStore
from localfit_ros.grasp.vote import Rules
from localfit_ros.learn.curve import TuningCurve
from localfit_ros.learn.rotations import ROTATION_SIZE


@dataclass(frozen=True)
class Tuning:
    """The rules of the vote, and the evidence for them."""

    rules: Rules
    metric_name: str
    curve: TuningCurve  # Brier score against k.
    count: int  # Outcomes in the store at the time.

    def save(self, store: GraspStore) -> None:
        """Keep this in the store, where a running node finds it."""
        metric = self.rules.metric and self.rules.metric.to_json()
        rules = vars(self.rules) | {"metric": metric}
        store.put(
            "tuning", json.dumps(vars(self) | {"rules": rules, "curve": self.curve.to_json()})
        )

    @classmethod
    def load(cls, store: GraspStore, schema: Schema) -> "Tuning | None":
        """The store's tuning, if it has any."""
        if (text := store.get("tuning")) is None:
            return None
        with explained(store.path):
            data = json.loads(text)
            rules = Rules(**data["rules"])
            if metric := data["rules"]["metric"]:
                width = len(schema.columns) + (ROTATION_SIZE - 4) * schema.has_pose
                rules = replace(rules, metric=Metric.from_json(metric, width))
            curve = TuningCurve.from_json(data["curve"])
            return cls(rules, data["metric_name"], curve, data["count"])
