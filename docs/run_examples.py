"""Runs the how-to pages' commands on real recordings, and updates their output and pictures.

Usage: python docs/run_examples.py DATA_FOLDER

The recordings are listed at the end of benchmarks.md. The pictures need `rsvg-convert`.
"""

import base64
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

DOCS = Path(__file__).resolve().parent
# The file names that the pages use, and the recordings that they stand for.
RECORDINGS = {
    "arm.urdf": "ur10e/ur10e.urdf",
    "run1_bag": "ur10e/train_a_bag",
    "run2_bag": "ur10e/train_b_bag",
    "run3_bag": "ur10e/train_c_bag",
    "test_bag": "ur10e/test_new_bag",
    "task_bag": "ur10e/test_new_bag",
    "same_path.csv": "ur10e/test_payload.csv",
    "other_path.csv": "ur10e/free_5harm.csv",
}
MUG = "cameras/realsense_single/red_mug.npz"
# Each page writes a report of its own name. Its picture is the chart at this index in that report.
CHARTS = {"friction": 0, "gate": -1, "grasps": -1}
# A block with one command, and the block that quotes its output if there is one.
EXAMPLE = re.compile(r"(```sh\n(localfit .*)\n```\n)(\n```text\n(?s:.*?)```\n)?")
# These commands need a live arm, or a pose for the reader's own arm.
SKIPPED = ("localfit calibrate", "localfit excite")


def save_mug_cloud(depth_file, path):
    """Save the labelled object of a depth image as a cloud whose table is the plane z = 0."""
    frame = np.load(depth_file)
    rows, columns = np.nonzero((frame["labels"] > 1) & (frame["depth"] > 0))
    rays = np.linalg.solve(frame["K"], [columns, rows, np.ones_like(rows)])
    points = (rays * frame["depth"][rows, columns] * frame["scale"]).T
    *normal, height = frame["plane"]
    upright, _ = Rotation.align_vectors([[0, 0, 1]], [normal])
    trimesh.PointCloud(upright.apply(points) + np.array([0, 0, height])).export(path)


def first_paragraph(output):
    """Return the output up to its first blank line, with sentences wrapped and tables intact."""
    lines = output.split("\n\n")[0].splitlines()
    return "\n".join(
        textwrap.fill(line, 110) if line.endswith(".") else line.rstrip() for line in lines
    )


def run_page(page, folder):
    """Run a page's commands in the folder, and replace the output that the page quotes."""

    def run(example):
        block, command, quoted = example.groups()
        if command.startswith(SKIPPED):
            return example[0]
        output = subprocess.check_output(command, shell=True, cwd=folder, text=True)
        return f"{block}\n```text\n{first_paragraph(output)}\n```\n" if quoted else block

    page.write_text(EXAMPLE.sub(run, page.read_text()))


def save_chart(report, index, path):
    """Save one of a report's embedded SVG charts as a PNG file."""
    charts = re.findall(r'svg\+xml;base64,([^"]+)', report.read_text())
    command = ["rsvg-convert", "--background-color=white", "--width=900", f"--output={path}"]
    subprocess.run(command, input=base64.b64decode(charts[index]), check=True)


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, recording in RECORDINGS.items():
            (folder / name).symlink_to(data / recording)
        save_mug_cloud(data / MUG, folder / "mug.ply")
        for name, index in CHARTS.items():
            run_page(DOCS / f"{name}.md", folder)
            save_chart(folder / f"{name}.html", index, DOCS / "images" / f"{name}.png")
