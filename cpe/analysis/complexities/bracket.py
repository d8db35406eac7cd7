"""Proven bounds on the arms' simplicities, and what they decide."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cpe.core.arrays import FLOAT_ERROR, Floats, Mask

_TOTAL_ERROR = 2.0**-42
"""A generous bound on the rounding in a space's totals, as a part of the sum of all |μ_i|."""

SAME = 2.0**-32
"""Simplicities that differ by less than this part of themselves tie for the lead."""


@dataclass(frozen=True, eq=False)
class Bracket:
    """Bounds on each G_i. Searches narrow them in place.

    Attributes:
        lower: The lower bounds.
        upper: The upper bounds.
        decisions: For some arms, a decision U that flips it, with g(U) at most its upper bound.
    """

    lower: Floats
    upper: Floats
    decisions: dict[int, Mask] = field(default_factory=dict)

    @classmethod
    def open(cls, size: int) -> Bracket:
        """Return the bounds that hold of any arm."""
        return cls(np.zeros(size), np.full(size, np.inf))

    def cap(self, arms: Mask, level: float, decision: Mask) -> Mask:
        """Bound `arms` by a decision that flips them, and return those whose bound fell."""
        fallen: Mask = arms & (level < self.upper)
        self.upper[fallen] = level
        self.decisions.update(dict.fromkeys(np.flatnonzero(fallen).tolist(), decision))
        return fallen

    def narrow_by_gaps(self, means: Floats, gaps: Floats, width: int) -> None:
        """Bound each G_i by Chen's gap, and by that over a bound on the width (Theorem 3)."""
        noise, ceilings = rounding_in(means), self.upper.copy()
        np.fmin(ceilings, 2 * (gaps + noise), out=self.upper)
        for arm in np.flatnonzero(self.upper < ceilings).tolist():
            self.decisions.pop(arm, None)
        floors = np.where(gaps > noise, gaps / max(width, 1), 0.0)
        np.clip(floors, self.lower, self.upper, out=self.lower)

    def undecided(self, contest: Mask | None = None) -> Mask:
        """Return the inexact arms; with `contest`, those that could still be simplest."""
        inexact = self.lower < self.upper
        if contest is None:
            return inexact
        contenders = contest & (self.upper >= self.lower[contest].max() * (1 - SAME))
        first = contenders.argmax()
        contenders[first] = False
        if self.lower[first] >= self.upper[contenders].max(initial=0.0) * (1 - SAME):
            return np.zeros_like(inexact)
        contenders[first] = True
        return np.asarray(inexact & contenders)

    def leader(self, contest: Mask) -> int:
        """Return the first arm of the contest with the largest lower bound."""
        return int(np.argmax(contest & (self.lower >= self.lower[contest].max() * (1 - SAME))))


def rounding_in(weights: Floats) -> float:
    """Return a bound on the rounding in a space's totals of these weights."""
    return _TOTAL_ERROR * float(np.abs(weights).sum())


def without_rounding(simplicities: Floats, means: Floats) -> Floats:
    """Return closed-form simplicities, with 0 for those that are only rounding error.

    Tied decisions differ only on nearly tied arms, so only those arms' means set the scale.
    """
    tied = np.isfinite(simplicities)
    while True:
        clear = tied & (simplicities > FLOAT_ERROR * np.abs(means[tied]).max(initial=0.0))
        if not clear.any():
            return np.where(tied, 0.0, simplicities)
        tied &= ~clear


def to_complexities(simplicities: Floats) -> Floats:
    """Return H = 1/G², which is 0 for an infinite G and infinite for a G of 0."""
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        return (1 / simplicities) ** 2
