"""Match a log's joint names with a URDF's or a model's, where they differ by case or a prefix."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product

from localfit_ros.errors import InputError
from localfit_ros.named import listed


def match_names(
    logged: Sequence[str], known: Sequence[str], chosen: Collection[str] = ()
) -> dict[str, str]:
    """Map each logged joint name to the known name that differs from it only by case or a prefix.

    All the joints must share one prefix, which only one side has. So `ur_elbow` matches `elbow`,
    but `left_elbow` never matches `right_elbow`.

    Args:
        logged: The joint names in a log.
        known: The joint names in a URDF or a model.
        chosen: The joints that the user named. They decide between prefixes if a log has two arms.

    Returns:
        The known name for each logged name that needs to be changed.

    Raises:
        InputError: Several prefixes match about equally well.
    """
    by_prefix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for ours, theirs in product(logged, known):
        one, other = ours.casefold(), theirs.casefold()
        short, long = sorted((one, other), key=len)
        prefix = long.removesuffix(short)
        splits_a_number = prefix[-1:].isdigit() and short[:1].isdigit()  # Joint 12 is not joint 2.
        if long.endswith(short) and not splits_a_number:
            by_prefix[one.removesuffix(short), other.removesuffix(short)][ours] = theirs
    pairs = by_prefix.pop(("", ""), {})
    candidates = {}
    for prefixes, found in by_prefix.items():
        prefix, overlaps = "".join(prefixes), _names_in(found) & _names_in(pairs)
        if overlaps and chosen and set(chosen) <= found.keys() - pairs.keys():
            return found  # The user chose a second arm over the one whose names already match.
        # A prefix must end in a separator or be shared by several joints: "twist" is not "wist".
        is_prefix = len(found) > 1 or not prefix[-1].isalnum()
        if is_prefix and not overlaps and len(found) > len(pairs):
            candidates[prefix] = found
    if candidates:
        pairs = _best_prefix(candidates, chosen) | pairs
    taken = list(pairs.values())
    return {
        ours: theirs
        for ours, theirs in pairs.items()
        if ours not in known and theirs not in logged and taken.count(theirs) == 1
    }


def _names_in(pairs: dict[str, str]) -> set[str]:
    return {*pairs, *pairs.values()}


def _best_prefix(candidates: dict[str, dict[str, str]], chosen: Collection[str]) -> dict[str, str]:
    """Return the name pairs of the prefix that covers most `chosen` joints, then most joints."""
    covered = {prefix: len(_names_in(pairs) & set(chosen)) for prefix, pairs in candidates.items()}
    best = max(candidates, key=lambda prefix: (covered[prefix], len(candidates[prefix])))
    # A second arm is still a candidate if it has a joint fewer.
    tied = [
        prefix
        for prefix, pairs in candidates.items()
        if covered[prefix] == covered[best] and 2 * len(pairs) > len(candidates[best])
    ]
    if len(tied) > 1:
        raise InputError(
            f"The joints could be those with the prefix {listed(tied)}; say which, by giving "
            "their full names with --joints."
        )
    return candidates[best]
