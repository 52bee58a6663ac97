import subprocess
import sys
from pathlib import Path

import pytest

from localfit_ros import learn


def test_slow_libraries_are_not_imported_until_they_are_needed():
    modules = "splits", "lwpr.fields", "neighbours.scaling"
    imports = ", ".join(f"localfit_ros.learn.{module}" for module in modules)
    script = f"import sys, localfit_ros.logs, {imports}; print(*sys.modules)"
    folder = Path(learn.__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split()
    assert not {"sklearn", "rosbags"} & set(loaded)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Forest"):
        _ = learn.Forest
