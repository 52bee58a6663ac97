import subprocess
import sys
from pathlib import Path

import pytest

from localfit_ros import learn


def test_what_nodes_use_does_not_load_scikit_learn():
    modules = ("splits", "neighbours.index", "neighbours.familiarity", "neighbours.ties")
    imports = ", ".join(f"localfit_ros.learn.{module}" for module in modules)
    script = f"import sys, {imports}; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=Path(learn.__file__).parents[2], check=True)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Forest"):
        _ = learn.Forest
