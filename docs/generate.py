"""Writes reference.md and commands.md from the code. Run it after changing either's subject."""

import json
from pathlib import Path

from typer.main import get_command

from localfit_ros.cli import app
from localfit_ros.declared import parameters_of
from localfit_ros.nodes.base.endpoints import Endpoint
from localfit_ros.nodes.distance_gate import DistanceGateNode, DistanceGateParameters
from localfit_ros.nodes.friction_correction import (
    FrictionCorrectionNode,
    FrictionCorrectionParameters,
)
from localfit_ros.nodes.grasp_memory import GraspMemoryNode, GraspMemoryParameters
from localfit_ros.nodes.learning import LearningServices

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by docs/generate.py. Change the code, and run that. -->"
# Each node's parameters, and the classes that declare its topics and services.
NODES = {
    "grasp_memory": (GraspMemoryParameters, GraspMemoryNode),
    "friction_correction": (
        FrictionCorrectionParameters,
        FrictionCorrectionNode,
        LearningServices,
    ),
    "distance_gate": (DistanceGateParameters, DistanceGateNode),
}

REFERENCE = """\
# Nodes, parameters and interfaces

Each node works in a namespace and under `use_sim_time`, reports on `/diagnostics` once a second,
and exits with status 0 on SIGINT or SIGTERM. A bad file or parameter does not stop it: it logs the
cause, reports an error, and answers every request with that cause. A bad parameter at start needs
a restart. Inputs are best effort, so they hear any publisher, and outputs are reliable.
A live parameter can be set while the node runs."""

COMMANDS = """\
# Command line

Data goes to stdout, and progress and messages go to stderr. A mistake ends in one sentence and a
status that is not zero. [Logs and tables](logs.md) says what the commands read, and
[file formats](formats.md) what they write."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in lines)


def node_section(name, declaration, *classes):
    endpoints = [
        [f"`{one.name}`", one.role, one.kind.__name__]
        for owner in classes
        for value in vars(owner).values()
        for one in (value if type(value) is tuple else [value])
        if isinstance(one, Endpoint)
    ]
    settings = [
        [
            f"`{one.name}`",
            "" if one.default is None else f"`{json.dumps(one.default)}`",
            one.constraint,
            "yes" * one.live,
            one.meaning,
        ]
        for one in parameters_of(declaration).values()
    ]
    return [
        f"## {name}",
        table(["Name", "Role", "Type"], endpoints),
        declaration.__doc__,
        table(["Parameter", "Default", "Values", "Live", "Meaning"], settings),
    ]


def reference():
    parts = [part for name, classes in NODES.items() for part in node_section(name, *classes)]
    for title, folder in (("Services", "srv"), ("Messages", "msg")):
        parts.append(f"## {title}")
        for file in sorted((ROOT / folder).iterdir()):
            parts += [f"### {file.stem}", f"```\n{file.read_text()}```"]
    return [REFERENCE, *parts]


def command_sections(command, words):
    children = getattr(command, "commands", {})
    own = [one for one in command.params if one.name != "help"]
    if own:
        rows = []
        for one in own:
            spelled = (
                ", ".join(one.opts) if one.opts[0][0] == "-" else one.metavar or one.name.upper()
            )
            unset = one.default in (None, "") or one.default is False
            default = "required" if one.required else "" if unset else f"`{one.default}`"
            rows.append([f"`{spelled}`", default, one.help or ""])
        yield from (f"## {words}", command.help, table(["", "Default", "Meaning"], rows))
    for name in sorted(children):
        yield from command_sections(children[name], f"{words} {name}")


def pages():
    parts = {
        "reference.md": reference(),
        "commands.md": [COMMANDS, *command_sections(get_command(app), "localfit")],
    }
    return {
        ROOT / "docs" / name: "\n\n".join([NOTICE, *page]) + "\n" for name, page in parts.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
