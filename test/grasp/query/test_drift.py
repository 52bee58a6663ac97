from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.query.feature_index import FeatureIndex
from support.grasps import FLAT, LONG, PARTS, SHORT, history, picks

LABELS = {LONG: "rod", SHORT: "cup", FLAT: "lid"}


def rounds(count, rates, seed=0):
    """Each part in turn, holding at its rate."""
    random = np.random.default_rng(seed)
    return [(size, 0, [random.random() < rates[size]]) for _ in range(count) for size in rates]


def drift(segments, **options):
    return FeatureIndex(history(segments, **options)).drift()


GOOD = rounds(300, dict.fromkeys(LABELS, 0.98))


@pytest.mark.parametrize("labels", [LABELS, None])
def test_one_object_that_changes_is_named_with_the_time_and_the_cell_is_not(labels):
    (found,) = drift(GOOD + rounds(10, {SHORT: 0, LONG: 1, FLAT: 1}), labels=labels)
    assert found.name == "cup" if labels else found.name.startswith("length 0.0")
    assert (found.since, found.attempts, found.held) == (1.7e9 + 9000, pytest.approx(10, abs=1), 0)
    assert found.expected > 0.9
    assert "since 2023-11-15 00:43:20 UTC" in found.describe()


def test_wear_on_every_object_is_the_whole_cells():
    found = drift(GOOD + rounds(100, dict.fromkeys(LABELS, 0.8), seed=1), labels=LABELS)
    assert found[0].describe().startswith("The whole cell")
    assert found[0].first_row == pytest.approx(900, abs=60)


def test_a_cell_that_never_sees_an_object_twice_can_drift():
    random = np.random.default_rng(0)
    sizes = map(tuple, np.exp(random.uniform(-4, 0, (1200, 3))))
    held = random.random(1200) < np.where(np.arange(1200) < 1000, 0.9, 0.6)
    (found,) = drift([(size, 0, [one]) for size, one in zip(sizes, held, strict=True)], noise=0)
    assert (found.part, found.first_row) == (None, pytest.approx(1000, abs=50))


@pytest.mark.parametrize("rate", [0.3, 0.8, 0.98])
def test_a_steady_cell_never_drifts(rate):
    outcomes = history(rounds(1500, dict.fromkeys(LABELS, rate)))
    index = FeatureIndex(outcomes.rows(slice(10)))
    for start in range(10, len(outcomes), 250):
        index.add(outcomes.rows(slice(start, start + 250)))
        assert index.drift() == []


def test_slips_that_were_predicted_are_no_drift():
    assert drift([(LONG, 0.08, [0] * 10), *GOOD, (LONG, 0.08, [0] * 100)]) == []
    assert drift([*GOOD, *(((0.4, 0.2, 0.2), x, [0]) for x in np.arange(30) / 100)]) == []


def test_a_table_that_is_sorted_by_outcome_is_no_drift():
    outcomes = history([(LONG, 0, [1] * 700 + [0] * 300)])
    assert FeatureIndex(replace(outcomes, time=np.full(1000, 1.7e9))).drift() == []


def test_drift_ends_after_a_repair_or_once_the_part_is_no_longer_picked():
    assert drift([*GOOD, (LONG, 0, [0] * 30), (FLAT, 0, [1] * 2000)]) == []
    assert drift([*GOOD, (LONG, 0, [0] * 30 + [1] * 150)]) == []


def test_forgetting_what_came_before_accepts_the_new_level(path):
    outcomes = history([(LONG, 0, [1] * 300 + [0, 1] * 30)])
    with GraspMemory(path, PARTS) as memory:
        memory.store.add(outcomes)
    with GraspMemory(path) as memory:
        (found,) = memory.drift()
        memory.forget(before=found.since)
        assert memory.drift() == []


def test_slips_that_other_objects_predicted_are_no_drift():
    outcomes, new = picks(40, 10), picks(60, 1, seed=1)
    new.values[:, 3], new.held[:], new.labels[:] = 0.055, False, ""
    new.time[:] += 1000
    index = FeatureIndex(outcomes)
    index.add(new)
    assert index.drift() == []
