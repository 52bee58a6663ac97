"""What the commands print. Data goes to stdout, and progress and messages go to stderr."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import track
from rich.table import Table

from localfit_ros.errors import FileError

if TYPE_CHECKING:
    from localfit_ros.arrays import Progress
    from localfit_ros.report.verdicts import Verdict


def say(*messages: str) -> None:
    """Print each message on a line of its own, on stderr."""
    for message in messages:
        print(message, file=sys.stderr)


def progress(*descriptions: str) -> "Progress":
    """Return a function that wraps a sequence, as tqdm does, to show a loop's progress on stderr.

    A terminal gets a progress bar, and any other stream gets one line of text. The first loop that
    is wrapped is labelled with the first of `descriptions`, the second with the second, and so on.
    """
    remaining = cycle(descriptions)

    def wrap(items: Sequence[Any]) -> Iterable[Any]:
        console, description = Console(stderr=True), next(remaining)
        if console.is_terminal:
            return track(items, description, console=console, transient=True)
        say(f"{description} ...")
        return items

    return wrap


def print_csv(columns: Mapping[str, Any]) -> None:
    """Print a table as CSV, and fail with a clear error if the disk that receives it is full.

    Args:
        columns: The cells of each column, by its name.
    """
    from localfit_ros.logs import write_table

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Tables are read as UTF-8 in every locale.
    try:
        write_table(sys.stdout, columns)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # The reader, such as `head`, has all that it wants.
    except OSError as error:
        with suppress(OSError):  # Otherwise Python tries again as it exits.
            sys.stdout.close()
        raise FileError(f"Cannot write the output: {error.strerror}. It is incomplete.") from error


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first row is its header."""
    table = Table(*rows[0], box=None, padding=(0, 0, 0, 2))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows[1:]:
        table.add_row(*row)
    # Names are the user's text, so nothing in them is markup.
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def show_verdict(verdict: "Verdict") -> None:
    """Print a summary of results: its headline, its table if it has one, and a list of remarks."""
    print(verdict.headline)
    if verdict.table:
        show_table(verdict.table)
    for remark in verdict.remarks:
        print(f"- {remark}")


def show_verdicts(verdicts: Iterable["Verdict"]) -> None:
    """Print several summaries of results, with an empty line before each."""
    for verdict in verdicts:
        print()
        show_verdict(verdict)
