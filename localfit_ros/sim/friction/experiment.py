"""Every trial of the friction simulation, in order."""

from collections.abc import Callable
from dataclasses import dataclass

from localfit_ros.sim.friction.controller import Run
from localfit_ros.sim.friction.payload import Payload, carry
from localfit_ros.sim.friction.plant import gazebo_arm
from localfit_ros.sim.friction.pushes import Push, push_about
from localfit_ros.sim.friction.trials import Hold, Trials
from localfit_ros.sim.friction.wrong_masses import WrongMasses, try_wrong_masses

_TRAINING, _TRACKING = 120.0, 8.0  # Seconds.


@dataclass(frozen=True)
class FrictionResults:
    """All but `plain` and `wrong_masses` come from the arm with Stribeck and load friction."""

    plain: dict[str, Run]
    stribeck: dict[str, Run]
    holds: dict[str, Hold]
    killed: Run
    flag_delay: float
    pushes: list[Push]
    payload: Payload
    wrong_masses: WrongMasses


def run_trials(
    *, seed: int, short: bool, window: bool, tell: Callable[[str], None]
) -> FrictionResults:
    """`short` records and tracks for half as long on the arm with Stribeck friction."""
    training, tracking = (_TRAINING / 2, _TRACKING / 2) if short else (_TRAINING, _TRACKING)

    tell("Gazebo's own friction: exciting, fitting and tracking ...")
    with gazebo_arm(stribeck=False, window=window) as plant:
        plain = Trials(plant, seed, training=_TRAINING, tracking=_TRACKING).compare()
        tell("With a URDF whose masses are off: exciting, fitting, tracking and letting go ...")
        wrong = try_wrong_masses(plant, seed, training=_TRAINING, tracking=_TRACKING)

    tell("With Stribeck and load friction: exciting, fitting and tracking ...")
    with gazebo_arm(stribeck=True, window=window) as plant:
        trials = Trials(plant, seed, training=training, tracking=tracking)
        stribeck = trials.compare()
        tell("Holding still, losing the node and leaving known ground ...")
        holds = {
            "with the reference": trials.hold(reference=True),
            "no reference, assist at 0.9": trials.hold(reference=False, assist=0.9),
        }
        killed, flag_delay = trials.lose_the_node(), trials.stray()

    tell("Pushing the arm about under gravity compensation ...")
    pushes = push_about(trials.model, seed, window=window)

    tell("Picking up a payload, with learning on ...")
    payload = carry(trials, window=window)
    return FrictionResults(plain, stribeck, holds, killed, flag_delay, pushes, payload, wrong)
