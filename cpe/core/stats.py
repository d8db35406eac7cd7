"""Running statistics of measurements: all that a learner ever sees of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Sample:
    """Every value of each arm, which a quantile needs, since running sums do not give it.

    They are in any order. Ranks count from the least value as it was measured.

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


@dataclass(frozen=True, eq=False)
class Stats:
    """Each arm's count, sum and spread. Adding two pools their measurements.

    Attributes:
        counts: The number of values.
        sums: Their sum. It is exact for whole numbers, so equal means tie exactly.
        squares: The sum of their squared distances from their mean.
        inflation: How many of the arm's values are worth one independent value, if a study has
            estimated that. It is about all the values so far, so a sum takes the later one.
        sample: The values themselves, if an arm is worth a quantile of them.
        lost: How many of the values only stand in for lost ones, if any do.
    """

    counts: Ints
    sums: Floats
    squares: Floats
    inflation: Floats | None = field(default=None, kw_only=True)
    sample: Sample | None = field(default=None, kw_only=True)
    lost: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def empty(cls, size: int) -> Stats:
        """Return the statistics of no measurement of `size` arms."""
        return cls(np.zeros(size, np.int64), np.zeros(size), np.zeros(size))

    @classmethod
    def of(cls, size: int, arms: Ints, values: Floats, quantile: float | None = None) -> Stats:
        """Summarise `values`, given the position of each one's arm. A `quantile` keeps them all."""
        counts = np.bincount(arms, minlength=size).astype(np.int64)
        # Summing distances from one of each arm's values keeps small differences of large ones.
        origins = np.zeros(size)
        origins[arms] = values
        offsets = values - origins[arms]
        sums = np.bincount(arms, offsets, size)
        offsets -= (sums / np.maximum(counts, 1))[arms]
        squares = np.bincount(arms, offsets**2, size).astype(float)
        sample = None if quantile is None else Sample.of(quantile, size, arms, values)
        return cls(counts, sums + origins * counts, squares, sample=sample)

    def losing(self, arms: Ints, missing: NDArray[Any] | None) -> Self:
        """Return the statistics with `lost` set. `missing` marks the values that were lost."""
        if missing is None or not missing.any():
            return self
        return replace(self, lost=np.bincount(arms, missing, len(self.counts)).astype(float))

    @property
    def means(self) -> Floats:
        """Each arm's mean, or 0 if it has no value. With a `sample`, the quantile stands for it."""
        if self.sample is None:
            return self._averages
        return np.where(self.counts > 0, self.sample.quantiles, 0.0)

    @property
    def _averages(self) -> Floats:
        return self.sums / np.maximum(self.counts, 1)

    @property
    def variances(self) -> Floats:
        """Each arm's sample variance, or 0 if it has fewer than two values."""
        return self.squares / np.maximum(self.counts - 1, 1)

    @property
    def silent(self) -> Mask:
        """The arms whose values have never varied."""
        return np.asarray(self.squares <= self.counts * (ROUNDING * self._averages) ** 2)

    @property
    def pulls(self) -> int:
        """The number of values of all arms."""
        return int(self.counts.sum())

    def __add__(self, other: Stats) -> Stats:
        counts = self.counts + other.counts
        weights = self.counts * (other.counts / np.maximum(counts, 1))
        between = weights * (self._averages - other._averages) ** 2
        first, second = self.sample, other.sample
        lost = [each.lost for each in (self, other) if each.lost is not None]
        return Stats(
            counts,
            self.sums + other.sums,
            self.squares + other.squares + between,
            inflation=self.inflation if other.inflation is None else other.inflation,
            sample=first + second if first and second else first or second,
            lost=np.sum(lost, axis=0) if lost else None,
        )

    def __neg__(self) -> Stats:
        return self.scaled(np.full(len(self.counts), -1.0))

    def scaled(self, weights: Floats, offsets: Floats | None = None) -> Stats:
        """Return the statistics of weight × value + offset."""
        sums = weights * self.sums
        return Stats(
            self.counts,
            sums if offsets is None else sums + offsets * self.counts,
            weights**2 * self.squares,
            inflation=self.inflation,
            sample=self.sample and self.sample.scaled(weights, offsets),
            lost=self.lost,
        )

    def spread(self, arms: Ints, size: int) -> Stats:
        """Return the statistics of `size` arms, of which `arms` have these and the rest none."""
        wide = Stats.empty(size)
        wide.counts[arms], wide.sums[arms] = self.counts, self.sums
        wide.squares[arms] = self.squares
        return wide.losing(arms, self.lost)

    def __getitem__(self, arms: Mask | Ints) -> Stats:
        return Stats(
            self.counts[arms],
            self.sums[arms],
            self.squares[arms],
            inflation=None if self.inflation is None else self.inflation[arms],
            sample=self.sample and self.sample[arms],
            lost=None if self.lost is None else self.lost[arms],
        )
