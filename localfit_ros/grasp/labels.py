"""Tidying object labels, so that two labels that look the same name the same object."""

import re
import unicodedata
from functools import cache

_HYPHENS = re.compile("[\N{HYPHEN}\N{NON-BREAKING HYPHEN}]")
_INVISIBLE = "Cc", "Cf", "Cs"  # Unicode's control, format and surrogate categories.
# Joiners and variation selectors shape emoji and some scripts, but never show in Latin text.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_IDLE_JOINERS = re.compile(f"(?<![^\x00-\u036f])[{_JOINERS}\ufe00-\ufe0f]+")


@cache
def plain_label(label: str) -> str:
    """Return a label without the differences that a reader cannot see.

    White space becomes single spaces between words, zero-width characters are removed, and
    accents are composed. Case is kept.

    Args:
        label: The label as it was typed, pasted or stored.
    """
    shown = (
        c
        for c in label
        if c.isspace() or c in _JOINERS or unicodedata.category(c) not in _INVISIBLE
    )
    text = _IDLE_JOINERS.sub("", " ".join(_HYPHENS.sub("-", "".join(shown)).split()))
    return " ".join(unicodedata.normalize("NFC", text).split())
