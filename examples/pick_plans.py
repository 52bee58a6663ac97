"""Match a part's pose to a library of poses whose pick plans are known to work."""

import numpy as np
from scipy.spatial.transform import Rotation

from localfit_ros.learn import DistanceGate
from localfit_ros.learn.rotations import rotation_points

METRES_PER_RADIAN = 0.05  # The part's radius: how far a turn moves its edge.
RESTING_ROLLS = {"from above": 0, "by the rim": 90}  # Degrees, for each way that the part lies.


def pose_points(positions, rolls_and_yaws):
    """Turn positions, (n, 3) in metres, and angles, (n, 2) in degrees, into points in metres."""
    quaternions = Rotation.from_euler("xz", rolls_and_yaws, degrees=True).as_quat()
    return np.hstack([positions, METRES_PER_RADIAN * rotation_points(quaternions)])


def build_library(poses=2000):
    """Return a gate fitted to poses on a 20 cm tray, and the pick plan for each pose."""
    random = np.random.default_rng(0)
    positions = random.uniform([0.4, -0.1, 0.0], [0.6, 0.1, 0.0], size=(poses, 3))
    picks = random.choice(list(RESTING_ROLLS), poses)
    yaws = random.uniform(-180, 180, poses)
    points = pose_points(positions, np.column_stack([[RESTING_ROLLS[p] for p in picks], yaws]))
    plans = [f"pick {pick}, wrist at {yaw:.0f} deg" for pick, yaw in zip(picks, yaws, strict=True)]
    return DistanceGate(k=1, standardise=False).fit(points), plans


if __name__ == "__main__":
    library, plans = build_library()
    for name, angles in {"Flat": (0, 30), "On its side": (90, 180), "Upturned": (180, 0)}.items():
        match = library.explain(pose_points([[0.5, 0.02, 0.0]], [angles]))
        plan = plans[match.nearest[0]] if match.familiar[0] else "plan afresh"
        print(f"{name}: {plan} (nearest known pose {1000 * match.distance[0]:.0f} mm away)")
