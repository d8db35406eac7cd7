"""Every value of each arm. A quantile needs them, since running sums do not give it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Sample:
    """Each arm's values, in any order. Ranks count from the least value as it was measured.

    Attributes:
        level: Which quantile an arm is worth.
        arms: The position of each value's arm.
        values: The values.
        negated: The arms whose values a negative weight has put in the opposite order.
    """

    level: float
    arms: Ints
    values: Floats
    negated: Mask

    @classmethod
    def of(cls, level: float, size: int, arms: Ints, values: Floats) -> Sample:
        """Return a copy of the values of `size` arms, as they were measured."""
        return cls(level, arms.copy(), values.copy(), np.zeros(size, bool))

    @cached_property
    def counts(self) -> Ints:
        """Each arm's number of values."""
        return np.bincount(self.arms, minlength=len(self.negated))

    @property
    def quantiles(self) -> Floats:
        """Each arm's least value that at least `level` of its values do not exceed."""
        return self.ranked(self.rank(self.counts))

    def rank(self, counts: Ints | Floats) -> Floats:
        """Return the rank of the quantile among that many values."""
        return np.ceil(self.level * counts * (1 - ROUNDING))

    def ranked(self, ranks: Ints | Floats) -> Floats:
        """Return each arm's value of that rank, from 1. Beyond its values, that is infinite."""
        counts = self.counts
        places = np.where(self.negated, counts - ranks, ranks - 1).astype(np.int64)
        inside, found = (places >= 0) & (places < counts), np.where(places < 0, -np.inf, np.inf)
        found[inside] = self._sorted[(np.cumsum(counts) - counts + places)[inside]]
        return found

    def scaled(self, weights: Floats, offsets: Floats | None) -> Sample:
        """Return the sample of weight × value + offset."""
        values = weights[self.arms] * self.values
        values = values if offsets is None else values + offsets[self.arms]
        return replace(self, values=values, negated=self.negated != (weights < 0))

    def __add__(self, other: Sample) -> Sample:
        if not len(other.arms):
            return self
        arms, values = np.r_[self.arms, other.arms], np.r_[self.values, other.values]
        return replace(other, arms=arms, values=values)

    def __getitem__(self, kept: Mask | Ints) -> Sample:
        negated, numbers = self.negated[kept], np.full(len(self.negated), -1)
        numbers[kept] = np.arange(len(negated))
        arms = numbers[self.arms]
        return Sample(self.level, arms[arms >= 0], self.values[arms >= 0], negated)

    @cached_property
    def _sorted(self) -> Floats:
        keys = self.arms.astype(np.min_scalar_type(len(self.negated)))
        values = self.values[np.argsort(keys, kind="stable")]
        for own in np.split(values, np.cumsum(self.counts)[:-1]):
            own.sort()
        return values
