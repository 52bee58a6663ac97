"""`localfit evaluate`: any model's score on a file."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from localfit_ros.cli import options
from localfit_ros.cli.output import say, show_table
from localfit_ros.cli.predict import distances, friction_view, kind_of

Evaluation = tuple[dict[str, Any], list[list[str]]]  # Figures for JSON, and a table.


def evaluate(
    model: options.Model,
    sources: Annotated[list[Path], Argument(metavar="INPUT...", help="Bags or CSV files.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
    topic: options.Topic = None,
    outcome: options.Outcome = None,
    failure: options.Failure = False,
) -> None:
    """Score a model on data that it has not seen."""
    kind, results = kind_of(model), []
    for source in sources:
        if kind == "grasps":
            figures, table = _score_votes(model, source, outcome, failure)
        elif kind == "gate":
            figures, table = _score_gate(model, source, topic)
        else:
            figures, table = _score_friction(model, source, topic)
        results.append({"input": str(source), **figures})
        if not as_json:
            print(source)
            show_table(table)
    if as_json:
        print(json.dumps({"model": str(model), "kind": kind, "results": results}, indent=2))


def _score_friction(model: Path, source: Path, topic: str | None) -> Evaluation:
    view = friction_view(model, source, topic)
    if source.name in view.model.logs:
        say(f"The model was fitted on a log named {source.name}, so this score may flatter it.")
    scores, unit = view.compare(), view.model.source.unit
    table = [[f"RMS left ({unit})", *scores]]
    table += [
        [name, *(f"{s.rms[name]:.3g}" for s in scores.values())] for name in scores["model"].rms
    ]
    table.append(["mean nMSE", *(f"{score.mean_nmse:.4f}" for score in scores.values())])
    figures = {name: vars(score) | {"mean_nmse": score.mean_nmse} for name, score in scores.items()}
    return {"unit": unit, **figures}, table


def _score_gate(model: Path, source: Path, topic: str | None) -> Evaluation:
    from statistics import fmean

    familiar = distances(model, source, topic)["familiar"]
    return _one_row({"rows": len(familiar), "familiar": fmean(familiar or [0])})


def _score_votes(model: Path, source: Path, outcome: str | None, failure: bool) -> Evaluation:
    import numpy as np

    from localfit_ros.grasp.assessment import scores
    from localfit_ros.grasp.columns import Columns
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.grasp.tables import from_table
    from localfit_ros.grasp.transfer import imported_columns
    from localfit_ros.logs import read_table

    table = read_table(source)
    with GraspMemory(model) as memory:
        columns = Columns(outcome, failure)
        if outcome is None and not failure:
            columns = imported_columns(memory.store, table)
        outcomes, notes = from_table(table, columns, memory.experience.schema)
        votes = memory.experience.predict(outcomes.values)
    say(*notes)
    if stored := sum(vote.distance == 0 for vote in votes):
        say(f"{stored} of these grasps are in the store already, which flatters this score.")
    figures = scores(outcomes.held, np.array([vote.probability for vote in votes]))
    familiar = float(np.mean([vote.familiar for vote in votes]))
    return _one_row({"rows": len(votes), **figures, "familiar": familiar})


def _one_row(figures: dict[str, Any]) -> Evaluation:
    cells = [
        f"{value:.3f}" if isinstance(value, float) else str(value) for value in figures.values()
    ]
    return figures, [list(figures), cells]
