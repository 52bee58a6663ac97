"""Identification on made-up logs of six joints: a faster motion, coupled wrists and `excite`."""

import numpy as np

from bench.rivals import least_squares
from localfit_ros.friction.fitting.fit import fit_friction
from localfit_ros.friction.fitting.identification.design import informative_excitation
from localfit_ros.friction.model import TorqueSource
from localfit_ros.friction.offline import OfflineRun
from localfit_ros.friction.rigid_body import RigidBody
from localfit_ros.robot.excitation import excitation
from support import six_joints as six
from support.scoring import from_velocity

SOURCE, PAPER, SEEDS = TorqueSource(six.URDF), RigidBody(six.URDF, six.NAMES), range(6)


def faster(seed):
    """With no URDF the fit has only each joint's own load, sine and cosine for wrong masses."""
    true = six.with_wrong_masses(seed)
    train = six.log_of(six.periodic(30, seed, 10), seed, true)
    log = six.log_of(six.periodic(20, seed + 50, 5), seed, true)
    test = from_velocity(PAPER, log)
    models = (fit_friction([train], source) for source in (SOURCE, TorqueSource()))
    corrections = [OfflineRun(model, log).predict()[0] for model in models]
    corrections.append(least_squares(PAPER, from_velocity(PAPER, train))(test))
    return [test.rms(correction) for correction in corrections]


def wrist(kind, seed):
    """Fitted where the joints mostly move together, and tested where they do not."""
    train = six.log_of(six.wrist_together(seed), seed, wrist=kind, stribeck=False)
    log = six.log_of(six.periodic(10, seed + 20, 4.3), 9, wrist=kind, stribeck=False)
    model = fit_friction([train], SOURCE)
    test = from_velocity(PAPER, log)
    test = test._replace(target=test.target[:, 4:])
    uncoupled = least_squares(PAPER, from_velocity(PAPER, train))(from_velocity(PAPER, log))
    corrections = (
        OfflineRun(model, log).predict(one)[0] for one in (model, model.coulomb_viscous())
    )
    return model.couplings["ratio"], [test.rms(one[:, 4:]) for one in (*corrections, uncoupled)]


def excited(seed):
    """The error in rigid-body torque, far and fast, after each kind of default excitation."""
    true, bounds = six.with_wrong_masses(seed), {"reach": 0.3, "speed": 0.3, "duration": 120}
    far = six.derivatives(six.HOME + 3 * (six.periodic(10, seed, 10) - six.HOME))
    wanted, errors = RigidBody(true, six.NAMES).torques(*far), []
    for motion in (
        informative_excitation(PAPER, six.JOINTS, six.HOME, seed, **bounds),
        excitation(six.JOINTS, six.HOME, seed=seed, **bounds),
    ):
        model = fit_friction(
            [six.log_of(motion.sample(np.arange(12_000) / 100), seed, true)], SOURCE
        )
        found = PAPER.regressors(*far) @ (PAPER.parameters + model.bodies.parameters).ravel()
        errors.append(np.sqrt(np.mean((found - wanted) ** 2)))
    return [*errors, np.sqrt(np.mean((PAPER.torques(*far) - wanted) ** 2))]


def show(title, names, rows):
    means = zip(names, np.mean(rows, axis=0), strict=True)
    worst = max(row[0] / row[1] for row in rows)
    print(f"{title}: {'; '.join(f'{name} {mean:.3f}' for name, mean in means)}; worst {worst:.2f}x")


show("Twice as fast, N m", ("ours", "per joint", "least squares"), list(map(faster, SEEDS)))
for name in six.WRISTS:
    ratios, errors = zip(*(wrist(name, seed) for seed in SEEDS), strict=True)
    show(f"Wrist, {name}, N m", ("ours", "Coulomb + viscous", "least squares"), errors)
    print("  ratios", *(np.sort(one).round(2) for one in ratios))
show("Excitation, N m", ("chosen", "plain", "the URDF"), list(map(excited, SEEDS)))
