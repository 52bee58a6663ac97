"""Pairing a log's joints with a URDF's or a model's, where they differ by case or a prefix."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from localfit_ros.errors import InputError
from localfit_ros.named import listed


def match_names(
    logged: Sequence[str], known: Sequence[str], chosen: Collection[str] = ()
) -> dict[str, str]:
    """The known name of each logged joint that is spelled otherwise.

    One prefix must serve them all, on one side only: `left_elbow` is never `right_elbow`. If
    several would, it is the one of the joints that the user has `chosen`.
    """
    by_prefix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for ours in logged:
        for theirs in known:
            one, other = ours.casefold(), theirs.casefold()
            short, long = sorted((one, other), key=len)
            prefix = long.removesuffix(short)
            splits_a_number = prefix[-1:].isdigit() and short[:1].isdigit()  # Joint 12 is not 2.
            if long.endswith(short) and not splits_a_number:
                by_prefix[one.removesuffix(short), other.removesuffix(short)][ours] = theirs
    pairs = by_prefix.pop(("", ""), {})
    for found in by_prefix.values():  # The user may choose a second arm over the one that agrees.
        if chosen and set(chosen) <= found.keys() - pairs.keys() and _clash(found, pairs):
            return found
    rivals = {
        prefix: found
        for prefixes, found in by_prefix.items()
        # Names that agree as they are outweigh a prefix, and "twist" is no "wist".
        if len(found) > len(pairs)
        and not _clash(found, pairs)
        and (not (prefix := "".join(prefixes))[-1].isalnum() or len(found) > 1)
    }
    if rivals:
        pairs = _best(rivals, chosen) | pairs
    taken = list(pairs.values())
    return {
        ours: theirs
        for ours, theirs in pairs.items()
        if ours not in known and theirs not in logged and taken.count(theirs) == 1
    }


def _clash(pairs: dict[str, str], others: dict[str, str]) -> bool:
    return not {*pairs, *pairs.values()}.isdisjoint({*others, *others.values()})


def _best(rivals: dict[str, dict[str, str]], chosen: Collection[str]) -> dict[str, str]:
    def merit(pairs: dict[str, str]) -> tuple[int, int]:
        return len({*pairs, *pairs.values()}.intersection(chosen)), len(pairs)

    best = max(rivals.values(), key=merit)
    # A second arm is no less a candidate for having a joint fewer.
    tied = [
        prefix
        for prefix, pairs in rivals.items()
        if merit(pairs)[0] == merit(best)[0] and 2 * len(pairs) > len(best)
    ]
    if len(tied) > 1:
        raise InputError(
            f"The joints could be those with the prefix {listed(tied)}; say which, by giving "
            "their full names with --joints."
        )
    return best
