"""What a caller wants of a log, whatever its format."""

from collections.abc import Sequence
from typing import NamedTuple

from localfit_ros.errors import InputError
from localfit_ros.logs.names import match_names
from localfit_ros.named import listed


class Wanted(NamedTuple):
    """Which joints to read, and under which names."""

    joints: Sequence[str] | None = None  # None for the main publisher's.
    known: Sequence[str] = ()  # The names to give them, if they differ by case or a prefix.
    chosen: Sequence[str] = ()  # As the user typed them.

    def spellings(self, source: str, logged: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The name to use for each logged one, and a note if any differs."""
        known = list(dict.fromkeys([*(self.joints or ()), *self.known]))
        others = match_names(logged, known, self.chosen)
        strays = [
            name for name in self.chosen if name in logged and others.get(name, name) not in known
        ]
        if known and strays and len(strays) == len(self.chosen):
            raise InputError(f"--joints has {listed(strays)}, which match none of {listed(known)}.")
        note = f"Took {listed(others, 2)} in {source} for {listed(others.values(), 2)}."
        displaced = {name: f"the other {name}" for name in others.values()}
        spelling = {name: (displaced | others).get(name, name) for name in logged}
        return spelling, [note] if others else []
