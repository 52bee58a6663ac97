"""`localfit report`, which shows a model of any kind as one HTML page."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

from typer import Argument

from localfit_ros.cli import options
from localfit_ros.cli.output import progress, say
from localfit_ros.cli.predict import offline_run

if TYPE_CHECKING:
    from localfit_ros import GraspMemory
    from localfit_ros.report.page import Section


@options.with_groups
def report(
    model: options.Model,
    output: options.Output,
    sources: Annotated[
        Optional[list[Path]],
        Argument(metavar="[INPUT]...", help="Bags, CSV files or clouds to try the model on."),
    ] = None,
    support_height: options.SupportHeight = None,
    *,
    reading: options.LogOptions,
) -> None:
    """Write one HTML page that shows how well a model fits, with plots."""
    from localfit_ros import FrictionModel, Gate, load
    from localfit_ros.gate.offline import check_file
    from localfit_ros.report import friction, gate, page

    page.check_page_replaceable(output)
    sources, sections = sources or [], []
    reader = reading.reader(sources)
    if isinstance(loaded := load(model), FrictionModel):
        # The logs come first, because one that was not fitted is the better test.
        sections = [friction.log_section(offline_run(loaded, s, reader), s.name) for s in sources]
        sections += friction.model_section(loaded), friction.arm_section(loaded)
    elif isinstance(loaded, Gate):
        sections.append(gate.model_section(loaded))
        for source in sources:
            times, results, notes = check_file(loaded, source, reader)
            say(*notes)
            sections.append(gate.log_section(loaded, source.name, times, results))
    else:
        sections += _grasps(loaded, sources, support_height)
    page.write(output, f"Report on {model.name}", sections)
    say(f"Wrote {output}.")


def _grasps(
    memory: "GraspMemory", sources: list[Path], height: float | None
) -> Iterator["Section"]:
    """Yield the sections of a grasp store's HTML report, and close the store.

    Sections about the store come first, followed by one with the predictions for each point cloud
    or CSV table in `sources`. `height` is the z, in metres, of the surface that the objects rest
    on.
    """
    from localfit_ros.grasp.exchange.clouds import naming, read_cloud
    from localfit_ros.grasp.exchange.offline import predict_table
    from localfit_ros.logs import read_table
    from localfit_ros.report import grasps, picks, shapes

    with memory:
        index, given = memory.index, []
        for source in sources:  # Read first, so that a bad file fails before the slow scoring.
            if index.schema.hand:
                with naming(source):
                    found = memory.propose(
                        read_cloud(source), support_height=height, recordable=False
                    )
                given.append(shapes.proposals_section(source.name, found))
            else:
                predictions = predict_table(index, read_table(source))
                given.append(grasps.table_section(source.name, predictions))
    yield picks.picks_section(index)
    if index.schema.hand:
        yield shapes.views_section(index)
    yield grasps.store_section(index, progress("Scoring each fold"))
    yield from given
