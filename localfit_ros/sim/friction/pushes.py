"""The arm under gravity compensation alone, pushed by hand. It must come to rest."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from localfit_ros.arrays import Floats
from localfit_ros.friction.control.limits import DEFAULTS
from localfit_ros.friction.model import FrictionModel
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.harness.arm import HOME
from localfit_ros.sim.friction.bridge import Bridge, nodes
from localfit_ros.sim.friction.controller import VELOCITY_NOISE, Cycle
from localfit_ros.sim.friction.plant import ARM_JOINTS, CYCLE, NAMES, URDF, Plant, gazebo_arm

FRICTION_SHARES = (0.6, 1.4)  # The arm's friction, over what was fitted.
ASSIST = 0.5  # The share of friction that is cancelled.
DELAY = 0.02  # Seconds from a joint state to its correction.

_PUSH_FROM, _PUSH_TO = 0.6, 0.8  # Seconds. By then the node has ramped up.
_REFERENCE_FROM, _REFERENCE_SPEED = 0.5, 0.3
_DURATION, _WATCHED = 5.0, 0.5


@dataclass(frozen=True)
class Push:
    """The worst joint after one push."""

    friction_share: float
    reference: bool  # Whether there was one, which stopped in mid-motion.
    correction: float  # The largest once the push had ended, in N m.
    travel: float  # rad
    drift: float  # mrad, in the last half second.


def push_about(model: FrictionModel, seed: int, *, window: bool) -> list[Push]:
    """With less and with more friction than was fitted; with no reference, and one that stops."""
    found = []
    # The shipped timeout, because it is also how long a reference that has stopped is followed.
    with nodes(model, timeout=DEFAULTS.timeout, assist=ASSIST) as bridge:
        for share in FRICTION_SHARES:
            with gazebo_arm(stribeck=True, friction=share, window=window) as plant:
                found += [_push(plant, bridge, share, seed, reference=on) for on in (False, True)]
    return found


def _push(plant: Plant, bridge: Bridge, share: float, seed: int, *, reference: bool) -> Push:
    random, body = np.random.default_rng(seed), RigidBody(URDF, NAMES)
    way = random.choice([-1.0, 1.0], len(NAMES))
    hand = 3 * share * way * [joint.friction for joint in ARM_JOINTS.values()]
    on_the_way = deque[Floats]([np.zeros(len(NAMES))] * round(DELAY / CYCLE))
    positions, corrections = np.zeros((2, round(_DURATION / CYCLE), len(NAMES)))

    def control(row: int, position: Floats, velocity: Floats) -> Floats:
        time, corrections[row], positions[row] = row * CYCLE, on_the_way.popleft(), position
        effort: Floats = body.gravity(position) + corrections[row]
        measured = velocity + random.normal(0, VELOCITY_NOISE, len(NAMES))
        moving = max(time - _REFERENCE_FROM, 0.0)
        speed = _REFERENCE_SPEED * way * (moving > 0)
        cycle = Cycle(time, position, measured, effort, HOME + speed * moving, speed)
        on_the_way.append(bridge.exchange(cycle, reference=reference and time < _PUSH_TO))
        return effort + hand if _PUSH_FROM <= time < _PUSH_TO else effort

    plant.run(len(positions), control)
    return Push(
        friction_share=share,
        reference=reference,
        correction=abs(corrections[round(_PUSH_TO / CYCLE) :]).max(),
        travel=abs(positions - HOME).max(),
        drift=1e3 * np.ptp(positions[-round(_WATCHED / CYCLE) :], axis=0).max(),
    )
