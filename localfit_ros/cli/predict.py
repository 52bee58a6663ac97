"""`localfit predict`: any model's answer for each row of a file."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.output import say
from localfit_ros.errors import InputError

if TYPE_CHECKING:
    from localfit_ros.friction.offline import LogView

Table = dict[str, Any]


def kind_of(model: Path) -> str:
    """One of "grasps", "friction" and "gate"."""
    from localfit_ros import modelfile
    from localfit_ros.grasp.store.database import is_store

    return "grasps" if is_store(model) else modelfile.kind_of(model)


def predict(
    model: options.Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="A bag or a CSV file.")],
    topic: options.Topic = None,
    learn: Annotated[
        bool, Option("--learn", help="Friction only: learn from each row after predicting it.")
    ] = False,
) -> None:
    """Print CSV, with one row for each input row."""
    from localfit_ros.logs import write_table

    kind = kind_of(model)
    if learn and kind != "friction":
        raise InputError(f"--learn is for friction models, and {model} is not one.")
    if kind == "grasps":
        table = _hold_votes(model, source)
    elif kind == "gate":
        table = distances(model, source, topic)
    else:
        table = _corrections(model, source, topic, learn)
    write_table(sys.stdout, table)


def friction_view(
    path: Path, source: Path, topic: str | None, *, follow_reference: bool = False
) -> "LogView":
    from localfit_ros.friction.format import load_model
    from localfit_ros.friction.offline import LogView
    from localfit_ros.logs import read_log

    model = load_model(path)
    log = read_log(source, joints=model.joints, topic=topic)
    view = LogView(model, log, follow_reference=follow_reference)
    say(*view.notes)
    return view


def _corrections(model: Path, source: Path, topic: str | None, learn: bool) -> Table:
    view = friction_view(model, source, topic, follow_reference=True)
    correction, fits = view.adapt(learn=learn)
    parts = {"correction": correction, "trust": view.predict()[1]}
    table = {
        f"{joint}/{part}": values[:, column]
        for part, values in parts.items()
        for column, joint in enumerate(view.model.joints)
    }
    return table | {"model_fits": fits}


def distances(model: Path, source: Path, topic: str | None) -> Table:
    from localfit_ros.gate.format import load_gate
    from localfit_ros.gate.model import Verdict
    from localfit_ros.gate.offline import check_file

    _, verdicts = check_file(load_gate(model), source, topic)
    return {name: [getattr(verdict, name) for verdict in verdicts] for name in Verdict._fields}


def _hold_votes(model: Path, source: Path) -> Table:
    from localfit_ros.grasp.exchange.offline import vote_on_table
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.logs import read_table

    with GraspMemory(model) as memory:
        votes = vote_on_table(memory.experience, read_table(source))
    if unusable := sum(math.isnan(vote.probability) for vote in votes):
        say(f"{unusable} rows have an empty or unusable cell, and get no probability.")
    fields = (
        "holds",
        "familiar",
        "distance",
        "effective_voters",
        "blame",
        "uncertainty",
        "optimistic",
    )
    table = {name: [getattr(vote, name) for vote in votes] for name in fields}
    return {"hold_probability": [vote.probability for vote in votes], **table}
