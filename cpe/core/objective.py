"""What a decision is worth to the user, and the sums of means that the core maximises."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms
from cpe.core.stats import Stats

_LEAST_WEIGHT, _LARGEST = 1e-30, 1e30


@dataclass(frozen=True, eq=False)
class Objective:
    """A decision's value is the sum, over its arms, of weight × mean + offset.

    An arm's *score* is that term, negated if the lowest value is sought. The core only sees scores.
    """

    weights: Floats
    offsets: Floats
    minimize: bool

    @classmethod
    def of(cls, arms: Arms, weights: Any, offsets: Any, minimize: Any) -> Objective:
        """Check a user's arguments: each is None, one number, or a mapping or list by arm."""
        if not isinstance(minimize, bool | np.bool_):
            raise InputError(f"minimize must be True or False; got {minimize!r}")
        scales = arms.spread(1.0 if weights is None else weights, "weights")
        shifts = arms.spread(0.0 if offsets is None else offsets, "offsets")
        sizes = np.abs(scales)
        if (wrong := (sizes > _LARGEST) | ((sizes > 0) & (sizes < _LEAST_WEIGHT))).any():
            raise InputError(
                f"a weight must be 0, or of a size from {_LEAST_WEIGHT:g} to {_LARGEST:g}; got "
                f"{scales[wrong][0]:g} for arm {arms.pick(wrong)[0]!r}"
            )
        if (wrong := np.abs(shifts) > _LARGEST).any():
            raise InputError(
                f"an offset must be of a size up to {_LARGEST:g}; got {shifts[wrong][0]:g} for "
                f"arm {arms.pick(wrong)[0]!r}"
            )
        return cls(scales, shifts, bool(minimize))

    @cached_property
    def plain(self) -> bool:
        """Whether a decision's value is just the sum of its means."""
        return bool((self.weights == 1).all() and not self.offsets.any())

    @property
    def sign(self) -> float:
        """The factor between values and scores."""
        return -1.0 if self.minimize else 1.0

    def __getitem__(self, arms: Any) -> Objective:
        return Objective(self.weights[arms], self.offsets[arms], self.minimize)

    def scores(self, means: Floats) -> Floats:
        """Return the score of one mean, or one measurement, of each arm."""
        return self.sign * (means if self.plain else self.weights * means + self.offsets)

    def means(self, scores: Floats) -> Floats:
        """Undo `scores`. The mean of an arm of weight 0 is NaN."""
        weights = np.where(self.weights == 0, np.nan, self.weights)
        return (self.sign * scores - self.offsets) / weights

    def scored(self, stats: Stats) -> Stats:
        """Return the statistics of the measurements' scores."""
        if not self.plain:
            stats = stats.scaled(self.weights, self.offsets)
        return -stats if self.minimize else stats

    def value(self, decision: Mask, means: Floats) -> float:
        """Return a decision's value in the user's units."""
        return float(self.sign * self[decision].scores(means[decision]).sum())
