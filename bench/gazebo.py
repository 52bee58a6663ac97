"""Both simulations in full, on three seeds: `make bench-sim`."""

import subprocess
import sys
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

if find_spec("gz") is None:
    print("Skipped: `make bench-sim` runs this where there is Gazebo.")
    sys.exit()

with TemporaryDirectory() as folder:
    for simulation, seed in product(("friction", "grasp"), range(3)):
        words = ["sim", simulation, "--seed", str(seed)]
        print("\n$ localfit", *words)
        subprocess.run(["localfit", *words, "-o", Path(folder, "report.html")], check=True)
