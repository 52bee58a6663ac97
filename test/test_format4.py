"""A friction model of format 4. Every later version must open it whole.

It was fitted on commands that were 20 ms late, from an arm with wrong masses, a tilted base and
a spring on its first joint.
"""

from pathlib import Path

import numpy as np
import pytest

from localfit_ros.friction.format import load_model
from support.drive import creeping

MODEL = Path(__file__).with_name("fixtures") / "format4" / "friction.npz"


def test_it_gives_what_it_gave_at_rest_and_in_slow_motion():
    then = [
        [5.9112, -3.3023, -1.963, -0.4982, -1.0581, -0.7483],
        [11.0543, 2.8773, 1.6556, 0.7229, -0.0419, 0.07],
        [16.2445, 9.1373, 5.2842, 1.9638, 0.9972, 0.8962],
    ]
    now = creeping(load_model(MODEL), np.full((1, 6), 0.5))[:, 0]
    assert now == pytest.approx(np.array(then), abs=1e-4)


def test_it_keeps_what_format_4_added():
    model = load_model(MODEL)
    assert model.source.effort_is_command
    assert model.holds_at_rest
    assert model.effort_delay == pytest.approx(0.02, abs=0.003)
    assert model.bodies.tilt == pytest.approx([0, 0.05], abs=0.01)
    assert model.bodies.springs[0].any()


def test_saving_it_again_stores_the_same_arrays_under_the_same_names(tmp_path):
    load_model(MODEL).save(tmp_path / "again.npz")
    with np.load(MODEL) as then, np.load(tmp_path / "again.npz") as now:
        assert sorted(now.files) == sorted(then.files)
        for name in set(then.files) - {"header"}:
            assert now[name].tobytes() == then[name].tobytes()
