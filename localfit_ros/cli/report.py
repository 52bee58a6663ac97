"""`localfit report`: any model, as one HTML page."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

from typer import Argument

from localfit_ros.cli import options, reading
from localfit_ros.cli.output import progress, say
from localfit_ros.cli.predict import offline_run

if TYPE_CHECKING:
    from localfit_ros.logs import LogReader
    from localfit_ros.report.page import Section


def report(
    model: options.Model,
    output: options.Output,
    sources: Annotated[
        Optional[list[Path]],
        Argument(metavar="[INPUT]...", help="Bags, CSV files or clouds to try the model on."),
    ] = None,
    topic: reading.Topic = None,
    joints: reading.LoggedJoints = "",
    layout: reading.Columns = "",
    time_unit: reading.TimeUnit = "",
    degrees: reading.Degrees = None,
    support_height: options.SupportHeight = None,
) -> None:
    """Write one HTML page that shows whether a model deserves trust."""
    from localfit_ros.report import page

    page.check_page_replaceable(output)
    reader = reading.reader_for(sources or [], topic, joints, layout, time_unit, degrees)
    from localfit_ros.api.loading import model_kind

    if (kind := model_kind(model)) == "grasps":
        sections = _grasps(model, sources or [], support_height)
    else:
        sections = (_gate if kind == "gate" else _friction)(model, sources or [], reader)
    page.write(output, f"Report on {model.name}", list(sections))
    say(f"Wrote {output}.")


def _friction(path: Path, sources: list[Path], reader: "LogReader") -> Iterator["Section"]:
    from localfit_ros.friction.format import load_model
    from localfit_ros.report import friction

    model = load_model(path)
    for source in sources:  # First, as a log that was not fitted is the better test.
        yield friction.log_section(offline_run(model, source, reader), source.name)
    yield friction.model_section(model)
    yield friction.arm_section(model)


def _gate(path: Path, sources: list[Path], reader: "LogReader") -> Iterator["Section"]:
    from localfit_ros.gate.format import load_gate
    from localfit_ros.gate.offline import check_file
    from localfit_ros.report import gate

    model = load_gate(path)
    yield gate.model_section(model)
    for source in sources:
        times, results, notes = check_file(model, source, reader)
        say(*notes)
        yield gate.log_section(model, source.name, times, results)


def _grasps(path: Path, sources: list[Path], height: float | None) -> Iterator["Section"]:
    from localfit_ros.grasp.exchange.clouds import level_support, naming, read_cloud
    from localfit_ros.grasp.exchange.offline import vote_on_table
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.grasp.shapes.propose import ProposeOptions, propose
    from localfit_ros.logs import read_table
    from localfit_ros.report import grasps, picks, shapes

    with GraspMemory(path) as memory:
        index, given = memory.index, []
        for source in sources:  # First, so that a bad one is refused before the long work.
            if index.schema.hand:
                with naming(source):
                    found = propose(
                        memory.shapes(), read_cloud(source), ProposeOptions(level_support(height))
                    )
                given.append(shapes.proposals_section(source.name, found))
            else:
                votes = vote_on_table(index, read_table(source))
                given.append(grasps.table_section(source.name, votes))
    yield picks.picks_section(index)
    if index.schema.hand:
        yield shapes.views_section(index.outcomes)
    yield grasps.store_section(index, progress("Scoring each fold"))
    yield from given
