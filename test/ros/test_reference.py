"""The generated pages and the sample parameter file must agree with the nodes."""

import runpy
from pathlib import Path

import yaml

from localfit_ros.declared import parameters_of

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))


def test_the_generated_pages_are_up_to_date():
    for path, text in GENERATOR["pages"]().items():
        assert path.read_text() == text, "Run `python docs/generate.py`."


def test_the_parameter_file_shows_every_parameter_with_its_default():
    text = (ROOT / "config" / "localfit.yaml").read_text()
    for node, (declaration, *_) in GENERATOR["NODES"].items():
        defaults = {name: one.default for name, one in parameters_of(declaration).items()}
        defaults = {
            name.split(".")[0]: [] if one is None else one for name, one in defaults.items()
        }
        shown = yaml.safe_load(text)[f"/**/{node}"]["ros__parameters"]
        assert shown == {name: value for name, value in defaults.items() if value != []}
        assert all(f"# {name}:" in text for name in defaults.keys() - shown.keys())
