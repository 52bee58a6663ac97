"""Act by averaging the actions of the nearest demonstrated frames (as in VINN), behind a gate.

The task is to push a block to the origin. `embed` stands for a camera and a network.
"""

import numpy as np

from localfit_ros.learn import DistanceGate, Gated, NeighbourRegressor

random = np.random.default_rng(0)
LENS = random.normal(scale=3.0, size=(2, 32))
STEP_SHARE = 0.15


def embed(positions):
    """Return embeddings, (n, 32), for block positions, (n, 2) in metres."""
    return np.tanh(np.atleast_2d(positions) @ LENS)


def learn_policy(episodes=60, frames=25):
    """Fit on demonstrations that all start on the right-hand side of the table."""
    starts = random.uniform([0.2, -0.2], [0.4, 0.2], size=(episodes, 1, 2))
    positions = (starts * (1 - STEP_SHARE) ** np.arange(frames)[:, None]).reshape(-1, 2)
    actions = -STEP_SHARE * positions + random.normal(scale=0.001, size=positions.shape)
    # An embedding's numbers share one scale, so they are not standardised.
    policy = Gated(NeighbourRegressor(standardise=False), DistanceGate(standardise=False))
    # Frames of one episode are near copies, so tuning holds out whole episodes.
    return policy.fit(embed(positions), actions, groups=np.repeat(np.arange(episodes), frames))


def push(policy, position, steps=20):
    """Follow the policy for as long as it knows the scene, and say how that ended."""
    for step in range(steps):
        evidence = policy.explain(embed(position))
        if not evidence.answered[0]:
            return f"stopped at step {step}, as no demonstration looks like this"
        position = position + evidence.prediction[0]
    return f"ended {1000 * np.linalg.norm(position):.0f} mm from the goal"


if __name__ == "__main__":
    policy = learn_policy()
    print(policy.model_.curve_.describe())
    for start in ([0.3, 0.05], [-0.3, 0.2]):
        print(f"From {start}: {push(policy, np.array(start))}")
