"""Without a reference, the stream must not be able to feed itself."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from localfit_ros.friction.control.corrector import Corrector
from localfit_ros.friction.control.health import mode
from localfit_ros.friction.control.limits import CorrectorSettings
from localfit_ros.friction.control.records import State
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.rigid_body import RigidBody
from support.arms import HOME, JOINTS, LOADED, URDF, log_along, make_log, stribeck
from support.drive import SPEED, Drive, feed

PHYSICS_STEP = 0.002
PUSH = (0.7, 0.9)  # Seconds.
WAIT_TIMEOUT = 30.0  # With 60% of the friction and half of it cancelled, a joint coasts for long.
STILL = 500  # Steps.
OFFSET = 0.5  # N m
GUIDED = CorrectorSettings(assist=0.5, correct_gravity=True)


@pytest.fixture(scope="module")
def models(friction_model):
    """Plain; with a wrong mass and motor inertia in the fit; and with speed from position."""
    log = make_log(urdf=LOADED)
    inertia = 0.5 * np.gradient(np.gradient(log.position, log.time, axis=0), log.time, axis=0)
    heavy = replace(log, effort=log.effort + inertia + OFFSET)
    negated = replace(log := make_log(), velocity=-log.velocity)
    return friction_model, *(fit_friction([one], TorqueSource(URDF)) for one in (heavy, negated))


def pushed(model, seed, **settings):
    """The speeds of two gravity-compensated joints in closed loop with a corrector."""
    # The controller compensates the URDF's gravity, so the arm is left with the URDF's error.
    true, believed = (
        RigidBody(LOADED if model.bodies.applied.any() else URDF, JOINTS),
        model.rigid_body(),
    )
    random = np.random.default_rng(seed)

    def from_zero(most):
        return np.where(random.random(2) < 0.4, 0.0, most * 10 ** random.uniform(-2, 0, 2))

    inertia, share = random.uniform(0.1, 1.0, 2), random.choice([0.6, random.uniform(0.6, 1.4)], 2)
    stiffness, damping, noise = from_zero(200), from_zero(10), random.choice([0.0, 0.001, 0.004])
    delay, every = random.choice([0, 0.02, random.uniform(0, 0.02)]), random.choice([1, 2, 5])
    reference_ends = random.choice([0.0, random.uniform(0, 2)])
    wanted_speed, push = random.uniform(-1, 1, 2), random.choice([-1, 1], 2) * (5 + 10 * inertia)

    corrector = Corrector(model, replace(GUIDED, **settings))
    on_the_way = deque([np.zeros(2)] * (1 + round(delay / PHYSICS_STEP)))
    position, velocity, goal, speeds = np.array(HOME), np.zeros(2), np.array(HOME), []
    for step in range(round(WAIT_TIMEOUT / PHYSICS_STEP)):
        time = step * PHYSICS_STEP
        goal_speed = wanted_speed * (time < reference_ends)
        goal = goal + goal_speed * PHYSICS_STEP
        if step % every == 0:
            if time < reference_ends:
                corrector.set_reference(JOINTS, goal, goal_speed, stamp=1 + time)
            corrector.step(1 + time, JOINTS, position, velocity + random.normal(0, noise, 2))
        on_the_way.append(corrector.latest.effort)
        on_the_way.popleft()
        torque = on_the_way[0] + push * (PUSH[0] <= time < PUSH[1])
        torque += believed.gravity(position) - true.gravity(position)
        torque += stiffness * (goal - position) + damping * (goal_speed - velocity)
        # Friction can bring a joint to a stop, and no further.
        free = velocity + torque / inertia * PHYSICS_STEP
        braking = share * stribeck(abs(velocity) + 1e-12) / inertia * PHYSICS_STEP
        velocity = np.sign(free) * np.maximum(abs(free) - braking, 0)
        position = position + velocity * PHYSICS_STEP
        speeds.append(abs(velocity).max())
        if time > 2.5 and step % STILL == 0 and at_rest(speeds):
            break
    return speeds


def at_rest(speeds):
    """Under a milliradian in the last second, in which noise may let a spring draw it in."""
    return sum(speeds[-STILL:]) * PHYSICS_STEP < 1e-3


@pytest.mark.parametrize("seed", range(24))
def test_after_a_push_a_joint_comes_to_rest(models, seed):
    speeds = pushed(models[seed % 3], seed, gains=[1.0 if seed % 2 else 1.5])
    assert max(speeds) > 0.1
    assert at_rest(speeds)


def test_that_trial_catches_a_share_that_is_too_high(friction_model):
    assert not all(at_rest(pushed(friction_model, seed, assist=0.9)) for seed in range(6))


@pytest.mark.parametrize("assist", [0.2, 0.5, 0.9])
def test_it_cancels_that_share_of_friction_and_the_urdfs_error_but_no_inertia(models, assist):
    drive = Drive(models[1], assist=assist, correct_gravity=True)
    weight = drive.run(1, 0 * SPEED, reference=False)[-1]
    error = RigidBody(LOADED, JOINTS).gravity(HOME) - RigidBody(URDF, JOINTS).gravity(HOME)
    assert weight == pytest.approx(error, abs=0.2)
    drive.run(1, SPEED / 5, reference=False)
    sudden = drive.run(0.02, reference=False)[-1] - weight
    weaker = np.sign(SPEED) * (abs(stribeck(SPEED)) - OFFSET)
    assert sudden == pytest.approx(assist * weaker, rel=0.1)
    assert drive.run(1, -SPEED, reference=False)[-1] - weight == pytest.approx(-sudden)
    assert list(drive.corrector.latest.states) == [State.ASSISTING] * 2


def test_a_gain_can_lower_it_but_not_raise_it(friction_model):
    plain = Drive(friction_model, assist=0.5).run(reference=False)[-1]
    gained = Drive(friction_model, assist=0.5, gains=[0.5, 1.5]).run(reference=False)[-1]
    assert gained == pytest.approx(plain * (0.5, 1))


def test_it_fades_out_beyond_the_fitted_speeds(friction_model):
    drive = Drive(friction_model, assist=0.5)
    outputs = [drive.run(1, (speed, -speed), reference=False)[-1] for speed in (0.9, 1.25, 1.6)]
    assert (abs(outputs[0]) > abs(outputs[1])).all()
    assert outputs[1].all()
    assert not outputs[2].any()


def test_nothing_that_lwpr_learned_is_applied_and_nothing_is_learned(friction_model):
    log = make_log(5, 10, lambda velocity: 1.3 * stribeck(velocity))
    learning, plain = (
        Corrector(friction_model, replace(GUIDED, learn=learn)) for learn in (True, False)
    )
    assert not np.allclose(feed(learning, log), feed(plain, log), atol=0.5)
    updates = learning.adaptation.learner.updates
    later = replace(log, time=log.time + 20)
    assert np.array_equal(*(feed(one, later, reference=False) for one in (learning, plain)))
    assert learning.adaptation.learner.updates == updates


def test_it_passes_smoothly_to_and_from_the_reference_and_says_which_is_in_force(friction_model):
    drive, outputs, said = Drive(friction_model, assist=0.5), [], []
    for reference in (False, True, False):
        outputs.append(drive.run(reference=reference))
        said.append((mode(drive.corrector), drive.corrector.latest.states[0]))
    assert abs(np.diff(np.vstack(outputs), axis=0)).max() < 0.11 * abs(stribeck(SPEED)).max()
    assert outputs[1][-1] == pytest.approx(2 * outputs[2][-1], rel=0.02)
    assert said[0] == said[2]
    assert said[:2] == [
        ("There is no reference, so 50% of friction is cancelled.", State.ASSISTING),
        ("Correcting from the reference.", State.ACTIVE),
    ]


def test_a_reference_for_one_joint_leaves_the_other_assisted(friction_model):
    drive = Drive(friction_model, assist=0.5)
    outputs = drive.run(
        reference=False, before=lambda c: c.set_reference(["elbow"], HOME[1:], SPEED[1:])
    )
    assert outputs[-1] == pytest.approx(stribeck(SPEED) * (0.5, 1), abs=0.1)
    assert "leaves out 'shoulder'" in mode(drive.corrector)


def test_joints_that_share_a_motor_get_no_assist():
    def shared_motor(velocity):
        motors = velocity @ np.array([[1, 1], [0, 1]])
        return (2 * np.tanh(motors / 0.05) + motors) @ np.array([[1, 0], [1, 1]])

    drive = Drive(fit_friction([make_log(0, 60, shared_motor)], TorqueSource(URDF)), assist=0.5)
    assert not drive.run(reference=False).any()
    assert "None is on 'shoulder', 'elbow'" in mode(drive.corrector)
    assert drive.run()[-1].all()


@pytest.mark.parametrize("fault", ["negated", "lagging", "absent"])
def test_the_node_takes_speed_from_position_where_the_fit_did(fault):
    def spoilt(log):
        velocity = {"negated": -log.velocity, "lagging": np.roll(log.velocity, 20, axis=0)}
        return replace(log, velocity=velocity.get(fault, np.nan * log.velocity))

    model, log = fit_friction([spoilt(make_log())], TorqueSource(URDF)), make_log(9, 10)
    outputs, moving = (
        feed(Corrector(model, GUIDED), spoilt(log), reference=False),
        abs(log.velocity) > 0.1,
    )
    moving[:60] = False
    assert outputs[moving] == pytest.approx(stribeck(log.velocity[moving]) / 2, abs=0.15)


def test_speed_from_position_is_not_upset_by_a_wrap(models):
    time = np.arange(200) / 100
    log = log_along(time, np.pi + np.outer(time - 1.5, SPEED))
    wrapped = replace(log, position=(log.position + np.pi) % (2 * np.pi) - np.pi)
    plain, turned = (
        feed(Corrector(models[2], GUIDED), one, reference=False) for one in (log, wrapped)
    )
    assert turned == pytest.approx(plain)
    assert plain[-1].all()


def test_at_a_lighter_load_than_any_fitted_it_cancels_less_than_the_true_friction():
    log = make_log()
    log = log_along(log.time, (1.2, 0.3) + 0.2 * (log.position - HOME), np.zeros_like)
    geared = log.effort + (1 + 0.15 * abs(log.model_effort)) * np.sign(log.velocity)
    drive = Drive(fit_friction([replace(log, effort=geared)], TorqueSource(URDF)), assist=0.5)
    assert drive.run(1, (0.1, 0.1), (1.2, 0.3), reference=False)[-1, 0] > 2
    assert drive.run(1, (0.1, 0.1), (0.0, 0.0), reference=False).max(axis=1)[-1] <= 0.6
