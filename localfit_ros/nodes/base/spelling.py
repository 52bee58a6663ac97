"""Whether an unknown parameter name is a misspelling, or another node's parameter."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from localfit_ros.declared import DeclaredParameter

_NEAR = 0.8
_TYPO = 0.85  # `max_tourqe` and `max_torque` are above, and `max_range` and `max_rate` below.


def near_miss(name: str, known: Iterable[str]) -> str:
    """The known name that `name` resembles, or nothing."""
    by_letters = {_letters(one): one for one in known}
    close = get_close_matches(_letters(name), by_letters, 1, _NEAR)
    return by_letters[close[0]] if close else ""


def misspelled_limit(name: str, parameter: DeclaredParameter) -> bool:
    """Whether `name`, though every node is given it, can only be a misspelling of a limit."""
    if parameter.kind is str:
        return False  # A file's or a frame's name limits nothing.
    words = [word.removesuffix("s") for word in re.split(r"[_.]", name)]
    if parameter.name.removesuffix("s") in words:
        return False  # A common word, spelled right: `gain`, `limits`, `timeout_ms`, `gains.elbow`.
    given, meant = _letters(name), _letters(parameter.name)
    return sorted(given) == sorted(meant) or SequenceMatcher(None, given, meant).ratio() >= _TYPO


def _letters(name: str) -> str:
    """Without case or separators, and without what YAML nests under it."""
    return "".join(filter(str.isalnum, name.partition(".")[0].lower()))
