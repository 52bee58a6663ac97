"""Telling a misspelled parameter name from a parameter that belongs to another node.

A misspelled torque limit must stop a node, which would otherwise run with the default. But a
section of a parameter file such as `/**` gives every node its names, and those must not.
"""

import re
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches

from localfit_ros.declared import ANY_NAME, DeclaredParameter, split_name

# Similarities of two names, from 0 to 1.
_NEAR = 0.8  # From here up, the known name is suggested.
_TYPO = 0.85  # `max_tourqe` and `max_torque` are above, and `max_range` and `max_rate` below.


def near_miss(name: str, known: Collection[str]) -> str:
    """Return the known parameter name that `name` resembles, or an empty text if none does."""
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
    """Return whether `name` must be a typo for `parameter`, even if it was given to all nodes."""
    if parameter.kind is str:
        return False  # A file's or a frame's name limits nothing.
    known = parameter.name
    if ANY_NAME in known:  # In `joints.elbow.gain`, only the last part has a fixed spelling.
        name, known = split_name(name)[2], split_name(known)[2]
    words = [word.removesuffix("s") for word in re.split(r"[_.]", name)]
    if known.removesuffix("s") in words:
        return False  # A common word, spelled right: `gain`, `limits`, `timeout_ms`, `gains.elbow`.
    given, meant = _letters(name), _letters(known)
    return sorted(given) == sorted(meant) or SequenceMatcher(None, given, meant).ratio() >= _TYPO


def _letters(name: str) -> str:
    """Return the part of a name before its first dot, in lower case and without separators."""
    return "".join(filter(str.isalnum, name.partition(".")[0].lower()))
