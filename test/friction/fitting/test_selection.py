"""A local fit gets a second input only if that input would help on another motion too."""

import numpy as np
import pytest

from localfit_ros.friction.curves import ACCELERATION, FIRST_SENSOR, POSITION, VELOCITY
from localfit_ros.friction.fitting.held_out import by_region
from localfit_ros.friction.fitting.samples import Samples
from localfit_ros.friction.fitting.selection import choose_spec

RANDOM = np.random.default_rng(0)
SIGNALS = RANDOM.uniform(-1, 1, (3000, 5, 2))
NOISE = RANDOM.normal(0, 0.1, 3000)


def second_inputs(torque, signals=SIGNALS):
    """Return the local fits that are chosen for a joint with Coulomb friction plus this torque."""
    residual = np.tile((np.sign(signals[:, VELOCITY, 0]) + torque + NOISE)[:, None], 2)
    stages = choose_spec(Samples.scattered(signals, residual), 0, has_urdf=True).stages
    return {stage.signal: stage for stage in stages if stage.signal >= 0}


@pytest.mark.parametrize(
    ("signal", "joint", "slight", "strong"), [(POSITION, 0, 0.03, 0.1), (VELOCITY, 1, 0.06, 0.2)]
)
def test_an_input_that_could_memorise_the_run_must_help_a_lot(signal, joint, slight, strong):
    shape = np.sin(3 * SIGNALS[:, signal, joint])
    assert signal not in second_inputs(slight * shape)
    assert signal in second_inputs(strong * shape)


def test_the_kernel_in_acceleration_is_never_narrow():
    stage = second_inputs(np.sin(10 * SIGNALS[:, ACCELERATION, 0]))[ACCELERATION]
    assert stage.second_bandwidth >= 0.08


@pytest.mark.parametrize(("degrees", "used"), [(0.2, False), (5, True)])
def test_a_temperature_is_used_only_if_it_varies_enough_to_matter(degrees, used):
    signals = SIGNALS.copy()
    signals[:, FIRST_SENSOR] *= degrees
    assert (FIRST_SENSOR in second_inputs(SIGNALS[:, FIRST_SENSOR, 0], signals)) == used


def test_a_fold_of_a_repeated_motion_holds_out_the_same_part_of_every_lap():
    laps = np.tile(SIGNALS[:500], (3, 1, 1))
    for held in by_region(Samples.scattered(laps, laps[:, VELOCITY])).folds():
        assert np.array_equal(held[:500], held[1000:])
