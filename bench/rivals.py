"""What an engineer would fit in our place. Each is given the score's own acceleration."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from support.scoring import Scored


def joined(runs):
    return Scored(*(np.ma.concatenate(parts) for parts in zip(*runs, strict=True)))


def least_squares(body, train):
    """Base parameters, Coulomb, viscous, offset and motor inertia, each joint by its noise."""

    def design(run):
        position, velocity, acceleration = map(np.asarray, run[:3])
        bodies = body.regressors(position, velocity, acceleration)
        own = np.sign(velocity), velocity, np.ones_like(velocity), acceleration
        return np.dstack([bodies, *(term[:, :, None] * np.eye(position.shape[1]) for term in own)])

    columns, known, weights = design(train), ~train.target.mask, np.ones(train.target.shape)
    for _ in range(2):
        weighted = columns[known] * weights[known, None], (train.target * weights)[known].data
        found = np.linalg.lstsq(*weighted, rcond=1e-6)[0]
        weights[:] = 1 / (train.target - columns @ found).std(axis=0).filled(1.0)
    return lambda run: design(run) @ found


def boosting(body, train):
    """For each joint, trees on every joint's motion and on the model torque."""

    def inputs(run):
        motion = list(map(np.asarray, run[:3]))
        return np.hstack([*motion, body.torques(*motion)])

    columns, forests = inputs(train), []
    for target in train.target.T:
        forest = HistGradientBoostingRegressor(max_iter=300, random_state=0)
        known = ~target.mask
        forests.append(forest.fit(columns[known], target[known].data) if known.any() else None)

    def predict(run):
        columns = inputs(run)
        return np.transpose([one.predict(columns) if one else columns[:, 0] * 0 for one in forests])

    return predict
