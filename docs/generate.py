"""Writes reference.md and commands.md from the code. Run it after changing either's subject."""

import json
import re
from pathlib import Path

from typer.main import get_command

from localfit_ros.cli import app
from localfit_ros.nodes import parameters

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by docs/generate.py. Change the code, and run that. -->"
# Each node, and any other modules that give it topics or services.
NODES = {"grasp_memory": [], "friction_correction": ["learning"], "distance_gate": []}
ROLES = {"serve": "service", "advertise": "output"}

REFERENCE = """\
# Nodes, parameters and interfaces

Each node works in a namespace and under `use_sim_time`, reports on `/diagnostics` once a second,
and exits with status 0 on SIGINT or SIGTERM. A bad file or parameter does not stop it: it logs the
cause, reports an error, and answers every request with that cause. A bad parameter at start needs
a restart. Inputs are best effort, so they hear any publisher, and outputs are reliable.
The gate listens only to the input that its model was fitted on."""

COMMANDS = """\
# Command line

Data goes to stdout, and progress and messages go to stderr. A mistake ends in one sentence and a
status that is not zero. [Logs and tables](logs.md) says what the commands read, and
[file formats](formats.md) what they write."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in lines)


def node_section(name):
    source = "".join(
        (ROOT / "localfit_ros" / "nodes" / f"{file}.py").read_text()
        for file in (name, *NODES[name])
    )
    links = re.findall(r'(?:\.(serve|advertise|listen)|: )\((?:msg\.)?(\w+), "([~/\w]+)"', source)
    settings = [
        [
            f"`{one.name}`",
            f"`{json.dumps(one.default)}`",
            one.constraint,
            "yes" * one.live,
            one.description,
        ]
        for one in getattr(parameters, name.upper())
    ]
    return [
        f"## {name}",
        table(
            ["Name", "Role", "Type"],
            [[f"`{at}`", ROLES.get(how, "input"), kind] for how, kind, at in links],
        ),
        table(["Parameter", "Default", "Values", "Live", "Meaning"], settings),
    ]


def reference():
    parts = [part for name in NODES for part in node_section(name)]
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
