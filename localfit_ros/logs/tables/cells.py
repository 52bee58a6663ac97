"""How numbers, flags and text are spelled in one cell of a table."""

import math
import re
from collections.abc import Iterable

MISSING_WORDS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
YES_WORDS = {"true", "t", "yes", "y"}
NO_WORDS = {"false", "f", "no", "n"}
HELD_WORDS = {"held", "hold", "holds", "success", "succeeded", "stable"}
SLIPPED_WORDS = {"slipped", "slip", "slips", "dropped", "failure", "failed", "fail", "unstable"}
FORMULA_STARTS = ("=", "+", "-", "@")

_TYPOGRAPHY = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "--."
)

# 1,234 and 1.234 are a thousand times apart, unless the file shows which mark is its decimal one.
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?") for mark in ".,"}
_FORMATTED = re.compile(
    r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?"  # 1,234.5
    r"|\([\d.,]+\)|[\d.,]+-"  # negatives, as accountants write them
    r"|[+-]?[\d.,]+(\s+[^\W\d][\w/]*|\s*(%|°|mm|cm|m|g|kg|deg|rad))"  # 40 mm
)


def decimal_mark(cells: Iterable[str], default: str | None) -> str | None:
    """The mark that most cells use, among those that can be read in only one way."""
    votes = dict.fromkeys(".,", 0)
    for cell in map(str.strip, cells):
        for mark in votes:
            votes[mark] += bool(
                _DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell)
            )
    return max(votes, key=votes.__getitem__) if any(votes.values()) else default


def to_number(cell: str, decimal: str | None = ".") -> float | None:
    """The cell's value, NaN if it says that there is none, or None if it is no plain number."""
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
    """Whether the cell is a finite number with either decimal mark."""
    value = to_number(cell.replace(",", "."))
    return value is not None and math.isfinite(value)


def is_formatted(cell: str) -> bool:
    """Whether a cell that is no plain number is one dressed up, rather than garbage."""
    return bool(_FORMATTED.fullmatch(cell.strip()))


def to_held(cell: str, failure: bool) -> float | None:
    """1 for held, 0 for slipped, NaN for no outcome, or None for anything else."""
    word = cell.strip().casefold()
    # These words say what happened, whichever way round the column counts.
    if word in HELD_WORDS | SLIPPED_WORDS:
        return float(word in HELD_WORDS)
    value = float(word in YES_WORDS) if word in YES_WORDS | NO_WORDS else to_number(word)
    if value is None or not (value in (0, 1) or math.isnan(value)):
        return None
    return 1 - value if failure else value


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or a reader would trim."""
    return f"'{text}" if _needs_guard(text) else text


def unguard(cell: str) -> str:
    """The text that `guard` was given, or else the cell without stray spaces."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")  # so that text which looks guarded is guarded again
    return bare.startswith(FORMULA_STARTS) or bare != bare.strip()
