"""Pieces of each real arm's logs: refused, or no joint worse off than with no correction."""

import sys
from itertools import product

from bench.measure import DATA, need_data
from support.real_arms import ARMS, HARM, Judge, pieces

SECONDS, PIECES = (2, 3, 5, 10), 10

need_data()
harmful = 0
for name, urdf in product(sys.argv[1:] or ARMS, ("with", "without")):
    arm = ARMS[name](DATA) if urdf == "with" else ARMS[name](DATA).without_urdf()
    judge = Judge(arm)
    for seconds in SECONDS:
        worst = [judge.worst_joint(piece) for piece in pieces(arm, seconds, PIECES)]
        fitted = [ratio for ratio in worst if ratio is not None]
        harmful += sum(ratio > HARM for ratio in fitted)
        left = (
            f"; the worst joint has {max(fitted):.2f} times its uncorrected error" if fitted else ""
        )
        print(
            f"{name} {urdf} its URDF, {seconds} s: {len(fitted)} of {len(worst)} are fitted{left}"
        )
print(f"{harmful} models leave a joint more than {HARM - 1:.0%} worse off.")
sys.exit(bool(harmful))
