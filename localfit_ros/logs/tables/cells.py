"""Interpret the text in one cell of a CSV file as a number, a grasp outcome or plain text."""

import math
import re
from collections.abc import Iterable

MISSING_WORDS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
YES_WORDS = {"true", "t", "yes", "y"}
NO_WORDS = {"false", "f", "no", "n"}
HELD_WORDS = {"held", "hold", "holds", "success", "succeeded", "stable"}
SLIPPED_WORDS = {"slipped", "slip", "slips", "dropped", "failure", "failed", "fail", "unstable"}
NUL_MARK = "\N{SYMBOL FOR NULL}"  # What each NUL byte in a file is read as.
FORMULA_STARTS = ("=", "+", "-", "@")

# Word processors and Asian keyboards write these for a minus sign and a decimal point.
_TYPOGRAPHY = str.maketrans("\u2212\uff0d\uff0e", "--.")

# 1,234 and 1.234 could be a thousand times apart, unless the file shows which mark is decimal.
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?") for mark in ".,"}
_FORMATTED = re.compile(
    r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?"  # 1,234.5
    r"|\([\d.,]+\)|[\d.,]+-"  # (5) and 5-, which are negative numbers in accounting
    r"|[+-]?[\d.,]+(\s+[^\W\d][\w/]*|\s*(%|°|mm|cm|m|g|kg|deg|rad))"  # 40 mm
)


def decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """Return whether the numbers in these CSV cells use "." or "," as their decimal mark.

    The mark that more cells use wins. Cells such as 1,234, in which the mark could be a thousands
    separator, are not counted. If no cell shows the mark, `default` is returned.
    """
    votes = dict.fromkeys(".,", 0)
    for cell in map(str.strip, cells):
        for mark in votes:
            if _DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell):
                votes[mark] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else default


def to_number(cell: str, decimal: str | None = ".") -> float | None:
    """Return a cell's value, NaN if the cell is empty or says NA, or None if it is not a number.

    A cell such as 1,234 counts as a number only if its comma or point is the `decimal` mark.
    """
    cell = cell.strip().translate(_TYPOGRAPHY)
    if cell.lower() in MISSING_WORDS:
        return math.nan
    if any(mark != decimal and mark in cell and _GROUPED[mark].fullmatch(cell) for mark in ".,"):
        return None
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Return whether a cell holds a finite number, with either a decimal point or a comma."""
    value = to_number(cell.replace(",", "."))
    return value is not None and math.isfinite(value)


def is_formatted(cell: str) -> bool:
    """Return whether a cell is a number that was formatted for display, such as 1,234 or 40 mm."""
    return bool(_FORMATTED.fullmatch(cell.strip()))


def to_held(cell: str, failure: bool) -> float | None:
    """Read a grasp outcome: 1 for held, 0 for slipped, NaN for empty, and None for anything else.

    With `failure`, the column marks failures, so 1, true and yes mean that the object slipped.
    """
    word = cell.strip().casefold()
    if word in HELD_WORDS | SLIPPED_WORDS:
        return float(word in HELD_WORDS)
    value = float(word in YES_WORDS) if word in YES_WORDS | NO_WORDS else to_number(word)
    if value is None or not (value in (0, 1) or math.isnan(value)):
        return None
    return 1 - value if failure else value


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, or would trim."""
    bare = text.lstrip("'")  # Text that already looks escaped must be escaped again.
    return f"'{text}" if bare.startswith(FORMULA_STARTS) or bare != bare.strip() else text


def unescape(cell: str) -> str:
    """Return a CSV cell's text without the leading apostrophe that protects it from spreadsheets.

    Only an apostrophe that `escape` would have added is removed. A cell without one is stripped of
    surrounding spaces and trailing NUL marks instead.
    """
    escaped = cell.startswith("'") and escape(cell) != cell
    return cell[1:] if escaped else cell.strip().rstrip(NUL_MARK)
