"""Whether an unknown parameter name is a misspelling, or another node's parameter."""

import re
from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches

from localfit_ros.declared import ANY_NAME, DeclaredParameter, split_name

_NEAR = 0.8
_TYPO = 0.85  # `max_tourqe` and `max_torque` are above, and `max_range` and `max_rate` below.


def near_miss(name: str, known: Collection[str]) -> str:
    """The known name that `name` resembles, or nothing."""
    group, item, key = split_name(name)
    pattern = f"{group}.{ANY_NAME}."
    keys = {one.removeprefix(pattern): one for one in known if one.startswith(pattern)}
    if item and keys:
        name, by_letters = key, {_letters(key): one for key, one in keys.items()}
    else:
        by_letters = {_letters(one): one for one in known if ANY_NAME not in one}
    close = get_close_matches(_letters(name), by_letters, 1, _NEAR)
    return by_letters[close[0]] if close else ""


def misspelled_limit(name: str, parameter: DeclaredParameter) -> bool:
    """Whether `name`, though every node is given it, can only be a misspelling of a limit."""
    if parameter.kind is str:
        return False  # A file's or a frame's name limits nothing.
    if ANY_NAME in parameter.name:  # Only the key is ours to spell.
        name, parameter = (
            split_name(name)[2],
            replace(parameter, name=split_name(parameter.name)[2]),
        )
    words = [word.removesuffix("s") for word in re.split(r"[_.]", name)]
    if parameter.name.removesuffix("s") in words:
        return False  # A common word, spelled right: `gain`, `limits`, `timeout_ms`, `gains.elbow`.
    given, meant = _letters(name), _letters(parameter.name)
    return sorted(given) == sorted(meant) or SequenceMatcher(None, given, meant).ratio() >= _TYPO


def _letters(name: str) -> str:
    """Without case or separators, and without what YAML nests under it."""
    return "".join(filter(str.isalnum, name.partition(".")[0].lower()))
