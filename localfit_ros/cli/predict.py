"""`localfit predict`, which runs a model of any kind on each row of a file."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.output import print_csv, say
from localfit_ros.errors import InputError

if TYPE_CHECKING:
    from localfit_ros.friction.model import FrictionModel
    from localfit_ros.friction.offline import OfflineRun
    from localfit_ros.logs import LogReader

OutputColumns = dict[str, Any]


@options.with_groups
def predict(
    model: options.Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="A bag or a CSV file.")],
    learn: Annotated[
        bool, Option("--learn", help="Friction only: learn from each row after predicting it.")
    ] = False,
    *,
    reading: options.LogOptions,
) -> None:
    """Run a model on a log or a table, and print its result for each row as CSV."""
    from localfit_ros.api.loading import model_kind

    kind = model_kind(model)
    reader = reading.reader([source])
    if learn and kind != "friction":
        raise InputError(f"--learn is for friction models, and {model} is not one.")
    if kind == "grasps":
        table = _hold_probabilities(model, source)
    elif kind == "gate":
        table = distances(model, source, reader)
    else:
        table = _corrections(model, source, reader, learn)
    print_csv(table)


def offline_run(
    model: "FrictionModel", source: Path, reader: "LogReader", *, follow_reference: bool = False
) -> "OfflineRun":
    """Read the log `source`, and return an OfflineRun that evaluates a friction model on it.

    The log is read with the URDF and the CSV layout that the model was fitted with, and any notes
    about it are printed. With `follow_reference`, predictions use the controller's logged
    reference, if there is one, instead of the measured motion.
    """
    from localfit_ros.friction.offline import OfflineRun

    log = replace(reader, urdf=model.source.urdf, remembered=model.layout).read(
        source, model.joints
    )
    run = OfflineRun(model, log, follow_reference=follow_reference)
    say(*run.notes)
    return run


def _corrections(model: Path, source: Path, reader: "LogReader", learn: bool) -> OutputColumns:
    from localfit_ros.friction.format import load_model

    run = offline_run(load_model(model), source, reader, follow_reference=True)
    correction, fits, mass, uncertainty = run.adapt(learn=learn)
    parts = {"correction": correction, "trust": run.predict()[1]}
    table = {
        f"{joint}/{part}": values[:, column]
        for part, values in parts.items()
        for column, joint in enumerate(run.model.joints)
    }
    return table | {"model_fits": fits, "payload_mass": mass, "payload_uncertainty": uncertainty}


def distances(model: Path, source: Path, reader: "LogReader") -> OutputColumns:
    """Run the distance gate saved in `model` on every row of the bag or CSV file `source`.

    Returns:
        Four columns with one value for each row: the `distance` to the training data, whether the
        row is `familiar`, the `trust` from 0 to 1, and in `blame` the input that differs most.
    """
    from localfit_ros.gate.format import load_gate
    from localfit_ros.gate.model import Familiarity
    from localfit_ros.gate.offline import check_file

    _, results, notes = check_file(load_gate(model), source, reader)
    say(*notes)
    return {
        name: [getattr(familiarity, name) for familiarity in results]
        for name in Familiarity._fields
    }


def _hold_probabilities(model: Path, source: Path) -> OutputColumns:
    from localfit_ros.grasp.exchange.offline import predict_table
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.logs import read_table

    with GraspMemory(model) as memory:
        found = predict_table(memory.index, read_table(source))
    if unusable := sum(math.isnan(one.probability) for one in found):
        say(f"{unusable} rows have an empty or unusable cell, and get no probability.")
    fields = ["holds", "familiar", "distance", "effective_voters", "blame"]
    fields += ["uncertainty", "optimistic"]
    table = {name: [getattr(one, name) for one in found] for name in fields}
    return {"hold_probability": [one.probability for one in found], **table}
