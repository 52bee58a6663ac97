"""The demo's camera: a mallet whose head is heavier than it looks, in a new pose each time."""

import numpy as np

from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import random_object
from localfit_ros.harness.picking import Picker, tip_frame
from localfit_ros.report.verdicts import Verdict

_TRIES, _TILT = 6, 0.6
_LONGEST_LEVER = 0.025  # m. In place of physics, which `make sim` has.


def pick_from_clouds(picker: Picker) -> Verdict:
    """Propose, try and record."""
    random = np.random.default_rng(0)
    mallet = random_object(random, "mallet")
    table = [["try", "source", "hold probability", "from its balance (mm)", "outcome"]]
    for number in range(1, _TRIES + 1):
        mallet = mallet._replace(yaw=random.uniform(-np.pi, np.pi))
        grasp = picker.propose(depth_view(mallet.parts(), random, _TILT)).grasps[0]
        lever = float(np.linalg.norm((tip_frame(grasp)[3] - mallet.balance())[:2]))
        picker.record(grasp, held := lever < _LONGEST_LEVER, mallet.kind)
        figures = f"{grasp.hold_probability:.2f}", f"{1000 * lever:.0f}"
        table.append([str(number), grasp.source, *figures, "held" if held else "slipped"])
    headline = "grasp_memory, from an empty store, on depth views of a mallet with a steel head."
    remark = f"Here a grasp holds within {1000 * _LONGEST_LEVER:.0f} mm of the balance point."
    return Verdict(headline, table, [remark])
