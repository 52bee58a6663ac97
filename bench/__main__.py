"""`python -m bench [GROUP]...` runs those groups, or all, each in a process of its own."""

import os
import subprocess
import sys

GROUPS = (
    "search",
    "grasp_speed",
    "grasp_accuracy",
    "shapes",
    "shape_speed",
    "cell",
    "friction_speed",
    "friction_accuracy",
    "identification",
    "spoilt_logs",
    "short_logs",
    "lwpr",
    "first_start",
    "over_ros",
    "replay",
    "endurance",
    "gazebo",
)

if unknown := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"There is no group {', '.join(unknown)}; there are {', '.join(GROUPS)}.")
# One thread for everything, as in the nodes, so that a ratio does not depend on the core count.
environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
environment["PYTHONPATH"] = os.pathsep.join(["test", *filter(None, [os.getenv("PYTHONPATH")])])
failed = False
for group in sys.argv[1:] or GROUPS:
    print(f"\n== {group}", flush=True)
    command = [sys.executable, "-u", "-m", f"bench.{group}"]
    failed |= subprocess.call(command, env=environment) != 0
sys.exit(failed)
