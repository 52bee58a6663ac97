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
    from localfit_ros.friction.model import FrictionModel
    from localfit_ros.friction.offline import OfflineRun

OutputColumns = dict[str, Any]


def model_kind(model: Path) -> str:
    """One of "grasps", "friction" and "gate"."""
    from localfit_ros import modelfile

    return (
        "grasps" if modelfile.starts_with(model, b"SQLite format 3\0") else modelfile.kind_of(model)
    )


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

    kind = model_kind(model)
    if learn and kind != "friction":
        raise InputError(f"--learn is for friction models, and {model} is not one.")
    if kind == "grasps":
        table = _hold_votes(model, source)
    elif kind == "gate":
        table = distances(model, source, topic)
    else:
        table = _corrections(model, source, topic, learn)
    write_table(sys.stdout, table)


def offline_run(
    model: "FrictionModel", source: Path, topic: str | None, *, follow_reference: bool = False
) -> "OfflineRun":
    from localfit_ros.friction.offline import OfflineRun
    from localfit_ros.logs import read_log

    log = read_log(source, joints=model.joints, topic=topic)
    run = OfflineRun(model, log, follow_reference=follow_reference)
    say(*run.notes)
    return run


def _corrections(model: Path, source: Path, topic: str | None, learn: bool) -> OutputColumns:
    from localfit_ros.friction.format import load_model

    run = offline_run(load_model(model), source, topic, follow_reference=True)
    correction, fits, mass, uncertainty = run.adapt(learn=learn)
    parts = {"correction": correction, "trust": run.predict()[1]}
    table = {
        f"{joint}/{part}": values[:, column]
        for part, values in parts.items()
        for column, joint in enumerate(run.model.joints)
    }
    return table | {"model_fits": fits, "payload_mass": mass, "payload_uncertainty": uncertainty}


def distances(model: Path, source: Path, topic: str | None) -> OutputColumns:
    from localfit_ros.gate.format import load_gate
    from localfit_ros.gate.model import Familiarity
    from localfit_ros.gate.offline import check_file

    _, results = check_file(load_gate(model), source, topic)
    return {
        name: [getattr(familiarity, name) for familiarity in results]
        for name in Familiarity._fields
    }


def _hold_votes(model: Path, source: Path) -> OutputColumns:
    from localfit_ros.grasp.exchange.offline import vote_on_table
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.logs import read_table

    with GraspMemory(model) as memory:
        votes = vote_on_table(memory.index, read_table(source))
    if unusable := sum(math.isnan(vote.probability) for vote in votes):
        say(f"{unusable} rows have an empty or unusable cell, and get no probability.")
    fields = ["holds", "familiar", "distance", "effective_voters", "blame"]
    fields += ["uncertainty", "optimistic"]
    table = {name: [getattr(vote, name) for vote in votes] for name in fields}
    return {"hold_probability": [vote.probability for vote in votes], **table}
