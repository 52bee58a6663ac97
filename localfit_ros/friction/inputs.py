"""Which motion a control step works from, and whether it can be trusted."""

import numpy as np

from localfit_ros.arrays import Flags, Floats, Ints
from localfit_ros.compiled import compiled
from localfit_ros.friction.curves import LOAD, POSITION, VELOCITY
from localfit_ros.friction.limits import REFERENCE_DEAD_BAND, State, motion_share

_FASTEST, _FARTHEST = 1e3, 1e9  # rad/s and rad. Anything beyond is a fault, and not a motion.


@compiled
def gather(
    measured: Floats,
    measured_at: Floats,
    reference: Floats,
    reference_at: Floats,
    oldest: float,
    dead_band: Floats,
    corrected: Flags,
    needs_pose: bool,
    signals: Floats,
    share: Floats,
    states: Ints,
    faulty: Flags,
) -> None:
    """Take each joint's motion from the reference if it is fresh, and otherwise as measured."""
    pose_fault = State.ACTIVE
    for joint in range(len(states)):
        position, velocity, load = measured[0, joint], measured[1, joint], np.nan
        band = dead_band[joint]
        if reference_at[joint] >= oldest and abs(reference[1, joint]) < _FASTEST:
            velocity, load, band = reference[1, joint], reference[2, joint], REFERENCE_DEAD_BAND
            if abs(reference[0, joint]) < _FARTHEST:
                position = reference[0, joint]

        state = State.ACTIVE
        if measured_at[joint] < oldest:
            state = pose_fault = State.STALE
        elif not abs(measured[0, joint]) < _FARTHEST:  # A reference is no cure for a dead sensor.
            state = pose_fault = State.INVALID
        elif not abs(velocity) < _FASTEST:
            state = State.INVALID
        if state != State.ACTIVE:
            position, velocity = position if abs(position) < _FARTHEST else 0.0, 0.0
        signals[POSITION, joint], signals[VELOCITY, joint] = position, velocity
        signals[LOAD, joint] = load
        share[joint] = motion_share(velocity, band)
        states[joint], faulty[joint] = state, state != State.ACTIVE

    for joint in range(len(states)):
        if needs_pose and pose_fault != State.ACTIVE:
            states[joint] = pose_fault  # One unknown position spoils every joint's load.
        elif not corrected[joint]:
            states[joint] = State.UNCORRECTED
