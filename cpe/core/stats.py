"""Running statistics of measurements: all that a learner ever sees of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask

ROUNDING = 1e-14
"""Means that differ by less than this part of their size may differ by rounding alone."""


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

    def snapshot(self) -> dict[str, Any]:
        """Return the statistics as plain data. The keys are part of the file format."""
        return {"counts": self.counts, "sums": self.sums, "squares": self.squares}

    @staticmethod
    def restored(state: Mapping[str, Any]) -> Stats:
        """Return what `snapshot` described."""
        return Stats(state["counts"], state["sums"], state["squares"])

    @property
    def means(self) -> Floats:
        """Each arm's mean, or 0 if it has no value."""
        return self.sums / np.maximum(self.counts, 1)

    @property
    def variances(self) -> Floats:
        """Each arm's sample variance, or 0 if it has fewer than two values."""
        return self.squares / np.maximum(self.counts - 1, 1)

    @property
    def silent(self) -> Mask:
        """The arms whose values have never varied."""
        return np.asarray(self.squares <= self.counts * (ROUNDING * self.means) ** 2)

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

    def put(self, arms: Ints, stats: Stats) -> None:
        """Overwrite some arms' statistics in place. Only for arrays that nothing else holds."""
        self.counts[arms], self.sums[arms] = stats.counts, stats.sums
        self.squares[arms] = stats.squares

    def spread(self, arms: Ints, size: int) -> Stats:
        """Return the statistics of `size` arms, of which `arms` have these and the rest none."""
        wide = Stats.empty(size)
        wide.put(arms, self)
        return wide

    def __getitem__(self, arms: Mask | Ints) -> Stats:
        return Stats(self.counts[arms], self.sums[arms], self.squares[arms])
