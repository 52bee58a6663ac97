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


def name_list(names: str | Iterable[str] | None) -> list[str]:
    """Return names as a list. One string is split at its commas, as on the command line."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [] if names is None else list(names)


def refuse_repeats(names: Iterable[str], what: str) -> None:
    """Raise InputError if a name occurs twice. `what` says what the names are, such as "joint"."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The {what} {listed(repeated)} is given more than once.")


def by_name(names: Sequence[str], values: Sequence[float], what: str) -> dict[str, float]:
    """Return a dictionary that maps each of `names` to the value at the same index.

    `what` says what the names are, such as "joint", for the error message.

    Raises:
        InputError: The two sequences differ in length, or a name occurs twice.
    """
    if len(names) != len(values):
        raise InputError(f"There are {len(names)} {what} names but {len(values)} values.")
    paired = dict(zip(names, values, strict=True))
    if len(paired) != len(names):
        refuse_repeats(names, what)
    return paired


def in_order(wanted: Sequence[str], given: Mapping[str, float], what: str) -> list[float]:
    """Return the values of the mapping `given` as a list, in the order of the names in `wanted`.

    `what` says what the names are, such as "joint", for the error message.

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


def numbers(name: str, values: Any, joints: Sequence[str] = ()) -> Floats:
    """Copy a user's values into a new float array.

    Args:
        name: What the values are, such as "position", for the error message.
        values: An array, a list, or a pandas Series or DataFrame. Values that are labelled with the
            names in `joints` are put in that order.
        joints: The names of the joints.

    Raises:
        InputError: The values are dates, durations or anything else that is not a number, or a
            label such as "elbow/position" stands in another joint's place.
    """
    labels = list(values.keys()) if joints and hasattr(values, "keys") else []
    if labels and set(labels) == set(joints):
        return numbers(name, [values[joint] for joint in joints]).T
    for label, joint in zip(labels, joints, strict=False):
        mentioned = [one for one in joints if one.casefold() in str(label).casefold()]
        if mentioned and joint not in mentioned:
            raise InputError(
                f"{name} has {label!r} in the place of {joint!r}. Label its values with exactly "
                f"{listed(joints)}, or put them in that order."
            )
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            raise TypeError("convert dates and durations to seconds")
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}.") from error


def joint_arrays(joints: Sequence[str], **given: ArrayLike | None) -> tuple[list[Floats], bool]:
    """Convert a user's per-joint arrays, such as position and velocity, to 2-D float arrays.

    Args:
        joints: The names of the J joints.
        **given: The arrays, by the names to use in error messages. Either all are one sample of
            shape (J,), or all are n samples of shape (n, J).

    Returns:
        The arrays in the order given, each of shape (n, J), and whether they had shape (J,).

    Raises:
        InputError: An array is missing, is not numeric or has another shape.
    """
    arrays: list[Floats] = []
    for name, values in given.items():
        array = numbers(name, values, joints)
        shape = arrays[0].shape if arrays else (*array.shape[:-1][:1], len(joints))
        if array.shape != shape:
            found = "is missing" if values is None else f"has shape {array.shape}"
            needed = shape if arrays else f"({len(joints)},) or (n, {len(joints)})"
            raise InputError(f"{name} {found}. It needs shape {needed}, for {listed(joints)}.")
        arrays.append(array)
    return [np.atleast_2d(array) for array in arrays], arrays[0].ndim == 1


def fields_of(record: object, names: Iterable[str]) -> dict[str, Any]:
    """Return the named attributes of an object as a dictionary, to store in a file."""
    return {name: getattr(record, name) for name in names}


def entries_of(stored: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return a dictionary with only the keys `names` of `stored`. A missing key raises KeyError."""
    return {name: stored[name] for name in names}


def largest_share(owners: Sequence[str], offset: Floats) -> str:
    """Return the name of the input that contributes most to a vector's squared length.

    Args:
        owners: For each coordinate of `offset`, the name of the input, such as a joint, that the
            coordinate comes from. Coordinates with the same name are counted together.
        offset: The vector, such as the difference between a query and its nearest training point.
    """
    shares = dict.fromkeys(owners, 0.0)
    for owner, part in zip(owners, offset.tolist(), strict=True):
        shares[owner] += part * part
    return max(shares, key=shares.__getitem__)
