import pytest

from localfit_ros.errors import InputError
from localfit_ros.logs.selection import match_names


@pytest.mark.parametrize(
    ("logged", "known", "pairs"),
    [
        ("PAN Tilt", "pan tilt", "PAN=pan Tilt=tilt"),
        ("ur_pan ur_tilt finger", "pan tilt finger", "ur_pan=pan ur_tilt=tilt"),
        ("pan tilt", "Arm/Pan Arm/Tilt", "pan=Arm/Pan tilt=Arm/Tilt"),
        ("ur5pan ur5tilt", "pan tilt", "ur5pan=pan ur5tilt=tilt"),
        ("left_pan left_tilt", "right_pan right_tilt", ""),
        ("twist", "wist", ""),
        ("11 12", "1 2", ""),
        ("pan tilt b_pan b_tilt b_roll", "pan tilt roll", ""),
        ("pan PAN", "pan", ""),
        ("pan PAN", "Pan", ""),
    ],
)
def test_names_match_by_case_or_by_one_prefix(logged, known, pairs):
    expected = dict(pair.split("=") for pair in pairs.split())
    assert match_names(logged.split(), known.split()) == expected


def test_of_two_arms_the_user_must_choose():
    logged, known = ["l_pan", "l_tilt", "l_roll", "r_pan", "r_tilt"], ["pan", "tilt", "roll"]
    with pytest.raises(InputError, match=r"'l_', 'r_'.*--joints"):
        match_names(logged, known)
    assert match_names(logged, known, ["r_pan"]) == {"r_pan": "pan", "r_tilt": "tilt"}
