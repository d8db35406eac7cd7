"""Proven bounds on the arms' simplicities, and what they decide."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.analysis.simplicity.ratios import ROUNDING
from cpe.arrays import Floats, Mask

SAME = 2.0**-32
"""Simplicities that differ by less than this part of themselves tie for the lead."""


@dataclass(frozen=True, eq=False)
class Bracket:
    """Bounds on each G_i. Searches narrow the two arrays in place."""

    lower: Floats
    upper: Floats

    def undecided(self, contest: Mask | None = None) -> Mask:
        """Return the arms whose bounds differ; in a contest, only while they could decide it."""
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


def without_rounding(simplicities: Floats, means: Floats) -> Floats:
    """Return closed-form simplicities, with 0 for those that are only rounding error.

    Tied decisions differ only on nearly tied arms, so only those arms' means set the scale.
    """
    tied = np.isfinite(simplicities)
    while (clear := tied & (simplicities > ROUNDING * np.abs(means[tied]).max(initial=0.0))).any():
        tied &= ~clear
    return np.where(tied, 0.0, simplicities)


def to_complexities(simplicities: Floats) -> Floats:
    """Return H = 1/G², which is 0 for an infinite G and infinite for a G of 0."""
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        return (1 / simplicities) ** 2
