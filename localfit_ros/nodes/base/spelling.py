"""Telling a misspelled parameter name from a parameter that belongs to another node.

A misspelled torque limit must be an error, or the node would run with the default limit. But a
wildcard section of a parameter file, such as `/**`, also passes other nodes' parameters to this
node, and those unknown names must not be errors.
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
    """Return whether the unknown parameter name `name` is almost surely a typo for `parameter`.

    This strict test is for names under a wildcard such as `/**`, which may belong to another node.
    A typo has the same letters in another order, or a very similar spelling. The result is always
    False for a string parameter, because such a parameter cannot be a safety limit.
    """
    if parameter.kind is str:
        return False  # A string, such as a file or frame name, is never a safety limit.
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
