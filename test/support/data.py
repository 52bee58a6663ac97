"""Real recordings by other people, which the repository does not carry."""

import os
from pathlib import Path

import pytest

BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared(relative: str) -> Path:
    """The path of a recording. Skips the test where it is absent."""
    path = Path(os.environ.get("LOCALFIT_TEST_DATA") or BESIDE_CHECKOUT) / relative
    if not path.exists():
        pytest.skip(f"{relative} is absent; set LOCALFIT_TEST_DATA to the folder that holds it")
    return path
