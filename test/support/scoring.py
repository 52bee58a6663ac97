"""The published way to score friction on the UR10e, kept apart from the product's own."""

import numpy as np
from scipy.signal import savgol_filter


def nmse(model, log, correction, rows=slice(None)):
    """Mean over joints of squared error over variance, where the joint is above 0.02 rad/s."""
    log = log.select(model.joints)
    model_torque = log.model_effort
    if body := model.rigid_body():
        step = np.median(np.diff(log.time))
        acceleration = savgol_filter(log.velocity, 21, 2, deriv=1, delta=step, axis=0)
        model_torque = body.torques(log.position, log.velocity, acceleration)
    target = np.ma.array(log.effort - model_torque, mask=abs(log.velocity) <= 0.02)[rows]
    return float((((target - correction[rows]) ** 2).mean(axis=0) / target.var(axis=0)).mean())
