"""A check of the vote against the cell's latest picks, for a change that touches every object.

A grasp's record shows worn pads only once it is tried again, and the forest does not model wear.
"""

from dataclasses import dataclass

_MEMORY = 100  # Picks.
_LUCK = 1.5  # Standard deviations.


@dataclass
class Overconfidence:
    """Fading sums over the latest picks."""

    claimed: float = 0.0
    missed: float = 0.0
    variance: float = 0.0

    def add(self, probability: float, held: bool) -> None:
        """Count a pick, and the probability that it had before `factor` was applied."""
        fade = 1 - 1 / _MEMORY
        self.claimed = fade * self.claimed + probability
        self.missed = fade * self.missed + probability - held
        self.variance = fade**2 * self.variance + probability * (1 - probability)

    @property
    def factor(self) -> float:
        """What to multiply a probability by: 1, unless more slipped than luck explains."""
        luck = _LUCK**2 * (self.variance + 1)
        if self.missed <= 0 or self.missed**2 <= luck:
            return 1.0
        # A few bad objects in a row must not condemn all the others.
        return 1 - (self.missed - luck / self.missed) / max(self.claimed, _MEMORY / 2)
