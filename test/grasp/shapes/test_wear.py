"""Proposals follow a fall in the hold rate, and every other consumer gets their probability."""

import numpy as np
import pytest

from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import ProposeOptions, propose
from localfit_ros.harness.objects import SCHEMA, SUPPORT, random_object
from support.clouds import BOX, view

WORN = [True, False, True, False, False, True, True, False, True]  # 56% hold.


@pytest.mark.parametrize("kinds", [("rod", "box", "bracket"), ("box",)], ids=["cell", "one part"])
def test_once_worn_pads_raise_the_alarm_proposals_predict_the_new_rate(tmp_path, kinds):
    random = np.random.default_rng(1)
    parts = [random_object(random, kind) for kind in kinds]

    def pick(memory, held):
        part = parts[(number := len(memory.index)) % len(parts)]
        best = memory.propose(view(part._replace(yaw=number), number), support_height=0)[0]
        memory.record(best, held, label=part.kind)
        return best.hold_probability

    with GraspMemory(tmp_path / "grasps.db", SCHEMA) as memory:
        assert [pick(memory, True) for _ in range(100)][-1] > 0.95
        for held in 5 * WORN:
            if any((one.part is None) == (len(parts) > 1) for one in memory.drift()):
                break
            pick(memory, held)
        assert memory.drift()
        predicted = [pick(memory, held) for held in WORN]
    with GraspMemory(tmp_path / "grasps.db") as restarted:
        predicted += [pick(restarted, held) for held in WORN]
    assert np.mean(predicted) == pytest.approx(np.mean(WORN), abs=0.1)


def test_reports_and_pruning_get_the_probability_that_a_proposal_had():
    index, options = ShapeIndex(Outcomes.empty(SCHEMA)), ProposeOptions(SUPPORT, max_grasps=1)
    for number, held in enumerate([False, False, False, True, False]):
        found = propose(index, view(BOX._replace(yaw=number), number), options)
        attempt = Outcomes.of(
            SCHEMA, found[0].values[None], held, "", number, views=[found.scene.view]
        )
        # The stored view is thinned, so it registers a little differently.
        assert index.probabilities(attempt) == pytest.approx([found[0].hold_probability], abs=0.08)
        index.add(attempt)
    assert found[0].hold_probability < 0.8


def test_slips_of_grasps_that_were_predicted_to_slip_are_no_drift():
    found = propose(ShapeIndex(Outcomes.empty(SCHEMA)), view(BOX), ProposeOptions(SUPPORT))
    values = np.tile(found[0].values, (110, 1))
    values[:, SCHEMA.columns.index("x")] += np.arange(110) / 100  # Each is a grasp of its own.
    values[100:, SCHEMA.columns.index("clearance")] = -0.005
    outcomes = Outcomes.of(
        SCHEMA, values, np.arange(110) < 100, "", range(110), views=[found.scene.view]
    )
    assert ShapeIndex(outcomes).drift() == []
