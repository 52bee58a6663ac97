"""Check values that are passed by name, and list names in error messages."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localfit_ros.arrays import Floats
from localfit_ros.errors import InputError

LARGEST_VALUE = 1e12  # No measurement is larger, but a sentinel or a corrupt value may be.
LARGEST_READING = 1e9  # A joint's sensors report nothing larger, except for a placeholder.


def listed(names: Iterable[str], most: int = 12) -> str:
    """Return names as quoted, comma-separated text for a message, showing at most `most`."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"


def refuse_repeats(names: Iterable[str], what: str) -> None:
    """Raise InputError if a name occurs twice. `what` says what the names are, such as "joint"."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The {what} {listed(repeated)} is given more than once.")


def by_name(names: Sequence[str], values: Sequence[float], what: str) -> dict[str, float]:
    """Pair names with values, or raise InputError if their counts differ or a name repeats."""
    if len(names) != len(values):
        raise InputError(f"There are {len(names)} {what} names but {len(values)} values.")
    paired = dict(zip(names, values, strict=True))
    if len(paired) != len(names):
        refuse_repeats(names, what)
    return paired


def in_order(wanted: Sequence[str], given: Mapping[str, float], what: str) -> list[float]:
    """Return the `given` values in the order of the `wanted` names.

    Raises:
        InputError: A name is missing or unknown, or a value is not a finite, plausible number.
    """
    values = [given[name] for name in wanted if name in given]
    if not len(values) == len(wanted) == len(given):
        faults = {
            "unknown": [name for name in given if name not in wanted],
            "missing": [name for name in wanted if name not in given],
        }
        told = "; ".join(f"{fault} {listed(found)}" for fault, found in faults.items() if found)
        raise InputError(f"Wrong {what}s: {told}. Expected: {listed(wanted)}.")
    if not math.hypot(*values) <= LARGEST_VALUE:  # One quick test passes nearly every request.
        for name, value in given.items():
            if not abs(value) <= LARGEST_VALUE:
                raise InputError(f"The {what} {name!r} is {value}, which is not a usable number.")
    return values


def joint_arrays(joints: Sequence[str], **given: ArrayLike | None) -> tuple[list[Floats], bool]:
    """Check that a user's arrays are all (J,) or all (n, J), with a column for each of `joints`.

    Returns:
        The arrays as (n, J) floats, and whether they were given as a single (J,) row.

    Raises:
        InputError: An array is missing, is not numeric or has another shape.
    """
    arrays: list[Floats] = []
    for name, values in given.items():
        try:
            array = np.asarray(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} is not an array of numbers: {error}.") from error
        shape = arrays[0].shape if arrays else (*array.shape[:-1][:1], len(joints))
        if array.shape != shape:
            found = "is missing" if values is None else f"has shape {array.shape}"
            raise InputError(
                f"{name} {found}. It needs shape {shape}, for the inputs {listed(joints)}."
            )
        arrays.append(array)
    return [np.atleast_2d(array) for array in arrays], arrays[0].ndim == 1


def fields_of(record: object, names: Iterable[str]) -> dict[str, Any]:
    """Return the named attributes of an object as a dictionary, to store in a file."""
    return {name: getattr(record, name) for name in names}


def entries_of(stored: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return only the named entries of a stored mapping. A missing one raises KeyError."""
    return {name: stored[name] for name in names}


def largest_share(owners: Sequence[str], offset: Floats) -> str:
    """Return the input that contributes most to the length of the vector `offset`.

    `owners` names the input that each coordinate belongs to. One input may own several.
    """
    shares = dict.fromkeys(owners, 0.0)
    for owner, part in zip(owners, offset.tolist(), strict=True):
        shares[owner] += part * part
    return max(shares, key=shares.__getitem__)
