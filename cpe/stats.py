"""Running statistics of measurements: all that a learner ever sees of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Stats:
    """Each arm's count, sum and spread. Adding two pools their measurements.

    Attributes:
        counts: The number of values.
        sums: Their sum. It is exact for whole numbers, so equal means tie exactly.
        squares: The sum of their squared distances from their mean.
    """

    counts: Ints
    sums: Floats
    squares: Floats

    @classmethod
    def empty(cls, size: int) -> Stats:
        """Return the statistics of no measurement of `size` arms."""
        return cls(np.zeros(size, np.int64), np.zeros(size), np.zeros(size))

    @classmethod
    def of(cls, size: int, arms: Ints, values: Floats) -> Stats:
        """Summarise `values`, where `arms` holds the position of each one's arm."""
        counts = np.bincount(arms, minlength=size).astype(np.int64)
        # Summing distances from one of each arm's values keeps small differences of large ones.
        origins = np.zeros(size)
        origins[arms] = values
        offsets = values - origins[arms]
        sums = np.bincount(arms, offsets, size)
        offsets -= (sums / np.maximum(counts, 1))[arms]
        squares = np.bincount(arms, offsets**2, size).astype(float)
        return cls(counts, sums + origins * counts, squares)

    @property
    def means(self) -> Floats:
        """Each arm's mean, or 0 if it has no value."""
        return self.sums / np.maximum(self.counts, 1)

    @property
    def variances(self) -> Floats:
        """Each arm's sample variance, or 0 if it has fewer than two values."""
        return self.squares / np.maximum(self.counts - 1, 1)

    @property
    def pulls(self) -> int:
        """The number of values of all arms."""
        return int(self.counts.sum())

    def __add__(self, other: Stats) -> Stats:
        counts = self.counts + other.counts
        weights = self.counts * (other.counts / np.maximum(counts, 1))
        between = weights * (self.means - other.means) ** 2
        return Stats(counts, self.sums + other.sums, self.squares + other.squares + between)

    def __neg__(self) -> Stats:
        return Stats(self.counts, -self.sums, self.squares)

    def __getitem__(self, arms: Mask | Ints) -> Stats:
        return Stats(self.counts[arms], self.sums[arms], self.squares[arms])
