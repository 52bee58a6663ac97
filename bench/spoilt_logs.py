"""Each real arm's logs, spoilt in each way: refused with the cause, or the clean correction."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.measure import DATA, need_data
from localfit_ros.errors import InputError
from localfit_ros.friction.offline import OfflineRun
from support.spoil import MENDED, REAL_ARMS, REFUSED, real_arm


def correction(model, clean):
    return np.vstack([OfflineRun(model, log).predict()[0] for log in clean.logs])


def refused(arm, cause):
    try:
        arm.fit()
    except InputError as error:
        return bool(re.search(cause, str(error))), str(error)
    return False, "accepted"


def mended(arm, clean, expected, highest):
    with TemporaryDirectory() as folder:
        model = arm.through_files(Path(folder)).fit()
    # A URDF with placeholder limits cannot give the clean one's highest.
    found = correction(replace(model, highest_limit=highest), clean)
    difference = np.sqrt(np.mean((found - expected) ** 2) / np.mean(expected**2))
    return difference < 0.01, f"the correction differs by {difference:.2%} RMS"


need_data()
right = []
for name in sys.argv[1:] or REAL_ARMS:
    clean = real_arm(DATA, name)
    fitted = clean.fit()
    expected = correction(fitted, clean)
    for way in (*REFUSED, *MENDED):
        if way in REFUSED:
            passed, said = refused(REFUSED[way][0](clean), REFUSED[way][1])
        else:
            passed, said = mended(MENDED[way](clean), clean, expected, fitted.highest_limit)
        print(f"{name}, {way}: {'' if passed else 'WRONG: '}{said}")
        right.append(passed)
print(f"{sum(right)} of {len(right)} are right.")
sys.exit(not all(right))
