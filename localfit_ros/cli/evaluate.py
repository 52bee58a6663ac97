"""`localfit evaluate`, which scores a model of any kind on files."""

import json
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.output import say, show_table
from localfit_ros.cli.predict import distances, offline_run
from localfit_ros.errors import InputError, LocalfitError

if TYPE_CHECKING:
    from localfit_ros.logs import LogReader


class Evaluation(NamedTuple):
    """A model's scores on one input file, as a dictionary for JSON and as a table for printing."""

    figures: dict[str, Any]
    table: list[list[str]]


@options.with_groups
def evaluate(
    model: options.Model,
    sources: Annotated[list[Path], Argument(metavar="INPUT...", help="Bags or CSV files.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    check: Annotated[
        bool, Option("--check", help="Friction only: exit with status 1 if any joint fails.")
    ] = False,
    *,
    reading: options.LogOptions,
    outcomes: options.OutcomeOptions,
) -> None:
    """Score a model on data that it was not fitted on."""
    from localfit_ros.api.loading import model_kind

    kind = model_kind(model)
    reader = reading.reader(sources)
    if check and kind != "friction":
        raise InputError(f"--check is for friction models, and {model} is not one.")
    if kind == "friction":
        evaluations = _score_friction(model, sources, reader)
    elif kind == "gate":
        evaluations = [_score_gate(model, source, reader) for source in sources]
    else:
        evaluations = [_score_grasps(model, source, outcomes) for source in sources]
    results = []
    for source, (figures, table) in zip(sources, evaluations, strict=True):
        results.append({"input": str(source), **figures})
        if not as_json:
            print(source)
            show_table(table)
    if as_json:
        print(json.dumps({"model": str(model), "kind": kind, "results": results}, indent=2))
    if check:
        _enforce(results)


def _enforce(results: list[dict[str, Any]]) -> None:
    from localfit_ros.named import listed

    checks = [check for result in results for check in result["checks"].items()]
    if failed := dict.fromkeys(joint for joint, check in checks if not check["passed"]):
        raise LocalfitError(f"The check failed for {listed(failed)}.")


def _score_friction(path: Path, sources: list[Path], reader: "LogReader") -> list[Evaluation]:
    from localfit_ros.friction.format import load_model
    from localfit_ros.friction.offline import check_joints
    from localfit_ros.named import listed
    from localfit_ros.report.verdicts import error_table

    model = load_model(path)
    compared = []
    for source in sources:
        run = offline_run(model, source, reader)
        if source.name in model.logs:
            say(f"The model was fitted on a log named {source.name}, so this score may flatter it.")
        if fast := list(compress(model.joints, run.too_fast())):
            say(f"{source.name} moves {listed(fast)} beyond the fitted speeds: fit on it too.")
        compared.append(run.compare())
    unit, evaluations = model.source.unit, []
    for scores, checks in zip(compared, check_joints(model, compared), strict=True):
        header, *rows = error_table(scores, checks)
        table = [[f"RMS error ({unit})", *header[1:], "check"]]
        table += [
            [*row, check.describe()] for row, check in zip(rows, checks.values(), strict=True)
        ]
        table.append(["mean nMSE", *(f"{score.mean_nmse:.4f}" for score in scores.values())])
        figures: dict[str, Any] = {
            name: {
                "rms": score.rms,
                "nmse": score.nmse,
                "mean_nmse": score.mean_nmse,
                "rms_at_rest": score.slow_rms,
            }
            for name, score in scores.items()
        }
        figures["checks"] = {
            joint: {"passed": check.passed, "reason": check.reason}
            for joint, check in checks.items()
        }
        evaluations.append(Evaluation({"unit": unit, **figures}, table))
    return evaluations


def _score_gate(model: Path, source: Path, reader: "LogReader") -> Evaluation:
    from statistics import fmean

    familiar = distances(model, source, reader)["familiar"]
    return _one_row({"rows": len(familiar), "familiar": fmean(familiar or [0])})


def _score_grasps(model: Path, source: Path, reading: options.OutcomeOptions) -> Evaluation:
    import numpy as np

    from localfit_ros.grasp.exchange.tables import from_table
    from localfit_ros.grasp.exchange.transfer import imported_columns
    from localfit_ros.grasp.fitting.assessment import scores
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.logs import read_table

    table = read_table(source)
    with GraspMemory(model) as memory:
        if memory.index.schema.hand:
            raise InputError("This store takes point clouds: score it with `localfit fit grasps`.")
        columns = reading.roles()
        if reading == options.OutcomeOptions():
            columns = imported_columns(memory.store.entries(), table)
        outcomes, notes = from_table(table, columns, memory.index.schema)
        found = memory.feature_index().predict(outcomes.values)
        known = set(map(bytes, memory.index.outcomes.values))
    say(*notes)
    if stored := sum(bytes(row) in known for row in outcomes.values):
        say(f"{stored} of these grasps are in the store already, which flatters this score.")
    figures = scores(outcomes.held, np.array([one.probability for one in found]))
    familiar = float(np.mean([one.familiar for one in found]))
    return _one_row({"rows": len(found), **figures, "familiar": familiar})


def _one_row(figures: dict[str, Any]) -> Evaluation:
    cells = [
        f"{value:.3f}" if isinstance(value, float) else str(value) for value in figures.values()
    ]
    return Evaluation(figures, [list(figures), cells])
