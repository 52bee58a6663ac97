"""The `localfit grasps` commands, which create, fill, query and maintain a grasp store."""

import io
import math
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Optional

from typer import Argument, Option, Typer

from localfit_ros.cli import options
from localfit_ros.cli.options import Optionally
from localfit_ros.cli.output import print_csv, say, show_table
from localfit_ros.errors import FileError, InputError
from localfit_ros.named import name_list

_FIELDS = "opening", "pre_opening", "hold_probability", "holds", "source"


if TYPE_CHECKING:
    from localfit_ros.grasp.exchange.transfer import ImportResult

app = Typer(help="Create, fill and maintain a grasp store.", no_args_is_help=True)


_Update = Annotated[
    bool,
    Option("--update", help="Also copy the source's changed outcomes, labels and deletions."),
]


@app.command()
def init(
    store: options.Store,
    hand: Annotated[
        Optional[Path],
        Option(help="The gripper, for point clouds: franka_hand, robotiq_2f85 or a file."),
    ] = None,
    object_features: options.ObjectFeatures = "",
    grasp_features: options.GraspFeatures = "",
    gripper: Annotated[Optional[str], Option(help="The gripper's name.")] = None,
    link: Annotated[
        Optional[str], Option(help="The gripper's link that grasp poses refer to.")
    ] = None,
    approach_axis: Annotated[
        Optional[str], Option(help="The link's axis that points at the object. Default: z.")
    ] = None,
    half_turn_symmetric: Annotated[
        Optional[bool], Option(help="Half a turn about the approach axis gives the same grasp.")
    ] = None,
    object_tolerance: Annotated[
        Optional[float], Option(help="Relative noise in an object's features. Default: 0.05.")
    ] = None,
) -> None:
    """Create an empty store, or add features to a store, or change its gripper's description."""
    from localfit_ros.grasp.hand import find_hand, read_hand
    from localfit_ros.grasp.schema import Schema
    from localfit_ros.grasp.store import GraspStore

    given = {
        "gripper": gripper,
        "link": link,
        "approach_axis": approach_axis,
        "half_turn_symmetric": half_turn_symmetric,
        "object_tolerance": object_tolerance,
    }

    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    described = read_hand(find_hand(hand)) | changes if hand else {}

    def amended(old: Schema) -> Schema:
        old = old.with_hand(described) if described else old
        objects = list(dict.fromkeys([*old.object_features, *name_list(object_features)]))
        grasps = list(dict.fromkeys([*old.grasp_features, *name_list(grasp_features)]))
        return replace(old, object_features=objects, grasp_features=grasps, **changes)

    with GraspStore(store, amended(Schema())) as opened:
        opened.set_schema(amended(opened.schema()))
    info(store)


@app.command("import")
@options.with_groups
def import_(
    files: Annotated[list[Path], Argument(help="CSV files, with one row for each attempt.")],
    store: options.Store,
    object_features: options.ObjectFeatures = "",
    grasp_features: options.GraspFeatures = "",
    group: options.Group = None,
    batch: Annotated[
        str, Optionally(help="A name that marks rows as new even if they look stored.")
    ] = "",
    update: _Update = False,
    support_height: options.SupportHeight = None,
    *,
    outcomes: options.OutcomeOptions,
) -> None:
    """Add attempts from CSV files, or restore an export. Feature names can contain * wildcards."""
    from localfit_ros.grasp.exchange.transfer import import_tables
    from localfit_ros.logs import read_table

    columns = outcomes.roles(object_features, grasp_features, group)
    tables, columns = list(map(read_table, files)), replace(columns, support_height=support_height)
    _tell(import_tables(store, tables, columns, batch, update), store)


@app.command()
def propose(
    clouds: Annotated[
        list[Path], Argument(help="PLY, PCD or NPY files of one object each, in metres, with z up.")
    ],
    store: options.Store,
    support_height: options.SupportHeight = None,
    max_angle: Annotated[
        float, Option(help="The largest angle of approach, in radians from straight down.")
    ] = round(math.pi / 2, 4),
    max_grasps: Annotated[int, Option(help="The most grasps to print for each cloud.")] = 10,
) -> None:
    """Print grasps for point clouds as CSV, best first. Each pose is for the gripper's link."""
    from localfit_ros.grasp.exchange.clouds import naming, read_cloud
    from localfit_ros.grasp.memory import GraspMemory
    from localfit_ros.learn.rotations import POSE_COLUMNS

    rows = []
    with GraspMemory(store) as memory:
        for path in clouds:
            points = read_cloud(path)
            with naming(path):
                found = memory.propose(
                    points,
                    support_height=support_height,
                    max_approach_angle=max_angle,
                    max_grasps=max_grasps,
                    recordable=False,
                )
            if remark := found.remark():
                say(f"{path}: {remark}")
            for one in found:
                # A spreadsheet keeps this many digits, so `import` will recognise the row.
                numbers = *one.pose, one.opening, one.pre_opening, one.hold_probability
                rows.append((path, *(round(float(n), 6) for n in numbers), one.holds, one.source))
    names = "cloud", *POSE_COLUMNS, *_FIELDS
    print_csv({name: [row[place] for row in rows] for place, name in enumerate(names)})


@app.command()
def forget(
    store: options.Store,
    before: Annotated[
        Optional[str], Option(help="Only grasps before this time, such as 2025-01-31 (UTC).")
    ] = None,
    label: Annotated[str, Optionally(help="Only grasps of this object.")] = "",
    ids: Annotated[str, Optionally(help="Also delete the attempts with these ids: ID1,ID2.")] = "",
) -> None:
    """Delete grasp attempts. Their ids are kept, so a retry, import or merge cannot re-add them."""
    from localfit_ros.grasp.memory import forget_in
    from localfit_ros.grasp.outcomes import is_date, plain_label
    from localfit_ros.grasp.store import GraspStore
    from localfit_ros.named import listed

    time = None if before is None else options.date_in_seconds(before, "--before")
    with GraspStore(store) as opened:
        count = forget_in(opened, name_list(ids), label, time)
        say(f"Forgot {count} grasps, and {len(opened)} are left in {store}.")
        if label and not count:
            labels, given = set(opened.read()[0].labels), plain_label(label)
            if alike := sorted(one for one in labels - {given} if one.lower() == given.lower()):
                say(f"Labels are case-sensitive, and the store has {listed(alike)}.")
        if time is not None and is_date(time) and (undated := opened.count_undated(label)):
            words = shlex.join(["--before", "2000-01-01", *["--label", label] * bool(label)])
            say(f"{undated} grasps were kept because they have no date. {words} forgets them.")


@app.command()
def export(
    store: options.Store,
    output: Annotated[Optional[Path], Option("--output", "-o", help="A new CSV file.")] = None,
) -> None:
    """Write the whole store as CSV, from which `import` can restore it."""
    from localfit_ros.grasp.exchange.backup import backup_table
    from localfit_ros.grasp.store import GraspStore
    from localfit_ros.logs import write_table
    from localfit_ros.modelfile import atomic_write

    with GraspStore(store) as opened:
        table = backup_table(opened.contents())
    if output is None:
        print_csv(table)
        return
    if output.exists():
        raise FileError(f"{output} exists already: remove it, or choose another name.")
    with atomic_write(output) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        write_table(text, table)
        text.detach()


@app.command()
def merge(
    others: Annotated[list[Path], Argument(help="The stores to take grasps from.")],
    store: options.Store,
    update: _Update = False,
) -> None:
    """Copy in other stores' attempts, skipping duplicates. This also rescues a damaged store."""
    from localfit_ros.grasp.exchange.transfer import merge_stores

    _tell(merge_stores(store, others, update), store)


@app.command()
def prune(
    store: options.Store,
    output: options.Output,
    max_grasps: Annotated[Optional[int], Option(min=1, help="The most grasps to keep.")] = None,
    max_mb: Annotated[Optional[float], Option(min=0, help="The largest file size, in MB.")] = None,
) -> None:
    """Write a smaller copy of a store, and report how much accuracy that loses."""
    from localfit_ros.grasp.exchange import prune as pruning
    from localfit_ros.grasp.fitting.assessment import FEWEST_TO_JUDGE, scores
    from localfit_ros.grasp.store import GraspStore

    if max_grasps is None and max_mb is None:
        raise InputError("Say how small the copy must be, with --max-grasps or --max-mb.")
    with GraspStore(store) as opened:
        kept = pruning.prune(opened, output, max_grasps, None if max_mb is None else max_mb * 1e6)
        outcomes, _ = opened.read()
    say(f"Kept {kept} of {len(outcomes)} grasps in {output}.")
    if len(outcomes) < FEWEST_TO_JUDGE:
        say("The store has too few grasps to measure the loss of accuracy.")
        return
    held, *predictions = pruning.cost_of_pruning(outcomes, kept / len(outcomes))
    rows = [["held out", "accuracy", "Brier"]]
    for name, probabilities in zip(("whole", "pruned"), predictions, strict=True):
        figures = scores(held, probabilities)
        rows.append([name, f"{figures['accuracy']:.3f}", f"{figures['brier']:.3f}"])
    show_table(rows)


@app.command()
def info(store: options.Store) -> None:
    """Check a store for damage, and print its size, its features and its gripper."""
    from localfit_ros.grasp.outcomes import plain_label
    from localfit_ros.grasp.store import GraspStore

    with GraspStore(store) as opened:
        outcomes = opened.contents().outcomes  # Reading everything checks for damage.
    facts = {
        "store": store,
        "grasps": len(outcomes),
        "held": outcomes.held.sum(),
        "named objects": len(set(map(plain_label, outcomes.labels)) - {""}),
        **{name.replace("_", " "): value for name, value in vars(outcomes.schema).items()},
    }
    if hand := outcomes.schema.hand:
        facts["hand"] = [f"{name} {value}" for name, value in vars(hand).items()]
        facts["views"] = len(set(outcomes.views))
    for name, value in facts.items():
        text = ", ".join(value) if isinstance(value, list) else value
        print(f"{name}: {'-' if text in ('', None) else text}")


def _tell(added: "ImportResult", store: Path) -> None:
    """Print how many grasps an import or a merge added to `store`, with any notes.

    For a store that does not take point clouds, the names of its features are printed too.
    """
    from localfit_ros.named import listed

    schema = added.schema
    say(
        *added.notes,
        f"Added {added.new} of {added.offered} grasps to {store}"
        + ("." if added.new == added.offered else "; it takes each grasp only once."),
    )
    if not schema.hand:
        say(
            f"Object features: {listed(schema.object_features)}. Grasp features: "
            f"{listed(schema.grasp_features)}{', and a pose' if schema.has_pose else ''}."
        )
