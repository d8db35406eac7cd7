"""How values depend on those just before them, at every time scale.

Each arm's values are averaged in batches of 1, 4, 16 and so on. At each such *level*, a few running
sums give the variance of the batch means, and the correlation of each with the next. Independent
values show none at any level. Otherwise the longest batches that do show some tell how uncertain a
mean really is. This is a heuristic; docs/explanation/checks.md describes it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints

_BATCH = 4
"""A batch of one level is made of this many of the level below."""

_LEAST_VALUES, _LEAST_BATCHES = 4, 8
"""The fewest single values, and the fewest longer batches, whose correlation is looked at."""

_NEIGHBOURS = 16
"""Shared noise is sought between a value and up to this many that were measured before it."""

_SEEN = 2.5
"""`Series.inflation` allows for a correlation once it is this many standard errors from 0."""


class Correlations(NamedTuple):
    """What one level shows, by arm. All four are 0 for an arm with too few batches, or equal ones.

    Attributes:
        counts: The number of batch means.
        variances: Their variance.
        estimates: The correlation of each with the next.
        robust: The same, but near 0 if a few outliers account for it.
    """

    counts: Ints
    variances: Floats
    estimates: Floats
    robust: Floats

    @property
    def scores(self) -> Floats:
        """The estimates in standard errors."""
        counts = np.maximum(self.counts, 3)
        return np.asarray(self.estimates * np.sqrt(counts * (counts - 1.0) / (counts - 2)))

    def pooled(self) -> Correlations:
        """Return what all arms show together, as if they were one."""
        total = self.counts.sum(keepdims=True)
        shares = self.counts / np.maximum(total, 1)
        columns = self.variances, self.estimates, self.robust
        return Correlations(total, *(np.array([shares @ column]) for column in columns))


@dataclass(eq=False)
class Level:
    """Running sums of one level's batch means, by arm, each less the arm's first.

    Attributes:
        counts: The number of batch means.
        origins: The first of them.
        last: The latest.
        sums: Their sum.
        squares: The sum of their squares.
        products: The sum of each one times the next.
        scatter: The sum of the squares of such products, of distances from the mean so far.
        pending: The sum of those that no batch of the next level holds yet.
    """

    counts: Ints
    origins: Floats
    last: Floats
    sums: Floats
    squares: Floats
    products: Floats
    scatter: Floats
    pending: Floats

    @classmethod
    def empty(cls, size: int) -> Level:
        """Return the sums of no value."""
        return cls(np.zeros(size, np.int64), *np.zeros((7, size)))

    def add(self, arms: Ints, values: Floats) -> tuple[Floats, Ints, Floats]:
        """Count in values that are sorted by arm.

        Returns:
            Each one's distance from its arm's mean so far, and the arms and the means of the
            batches that they complete.
        """
        size, starts = len(self.counts), np.flatnonzero(np.diff(arms, prepend=-1))
        present, lengths = arms[starts], np.diff(starts, append=len(arms))
        ends = starts + lengths - 1
        self.origins[present] = np.where(
            self.counts[present], self.origins[present], values[starts]
        )
        values = values - self.origins[arms]
        ranks = np.arange(1, len(arms) + 1) + np.repeat(self.counts[present] - starts, lengths)
        running = _running_sums(values, starts, lengths) + self.sums[arms]
        residuals = values - running / ranks

        previous, previous_residuals = np.roll(values, 1), np.roll(residuals, 1)
        previous[starts] = self.last[present]
        previous_residuals[starts] = (self.last - self.sums / np.maximum(self.counts, 1))[present]
        self.squares += np.bincount(arms, values**2, size)
        self.products += np.bincount(arms, values * previous, size)
        self.scatter += np.bincount(arms, (residuals * previous_residuals) ** 2, size)

        full = ranks % _BATCH == 0
        batched = self.sums - self.pending
        totals, owners = running[full], arms[full]
        before = np.where(np.diff(owners, prepend=-1), batched[owners], np.roll(totals, 1))
        batched[owners] = totals
        self.counts[present], self.last[present] = ranks[ends], values[ends]
        self.sums[present] = running[ends]
        self.pending = self.sums - batched
        return residuals, owners, (totals - before) / _BATCH + self.origins[owners]

    def correlations(self, least: int) -> Correlations:
        """Return what the arms with at least that many batch means show."""
        counts = np.maximum(self.counts, 2)
        means = self.sums / counts
        squares = self.squares - self.sums * means
        products = self.products - means * (2 * self.sums - self.last) + (counts - 1) * means**2
        # Taking the mean out leaves this much of a negative correlation in independent values.
        products += squares / counts
        rounding = counts * (100 * ROUNDING * self.origins) ** 2 + 100 * ROUNDING * self.squares
        usable = (self.counts >= least) & (squares > rounding) & (self.scatter > 0)
        squares, scatter = np.where(usable, [squares, self.scatter], np.inf)
        estimates = products / squares
        robust = np.minimum(estimates, products / np.sqrt(counts * scatter))
        variances = np.where(usable, squares / (counts - 1), 0)
        return Correlations(usable * self.counts, variances, estimates, robust)


@dataclass(eq=False)
class Series:
    """The running sums of all levels, and of the products of neighbouring values of any arms.

    Attributes:
        size: The number of arms.
        levels: The levels that have a batch.
        recent: The latest values' distances from their arms' means.
        shared: The sums of each such distance times its neighbours' total, of the square of that
            product, and of the squared distance itself.
    """

    size: int
    levels: list[Level] = field(default_factory=list)
    recent: Floats = field(default_factory=lambda: np.zeros(_NEIGHBOURS))
    shared: Floats = field(default_factory=lambda: np.zeros(3))

    def add(self, arms: Ints, values: Floats) -> None:
        """Count in the next values, in the order in which they were measured."""
        order = np.argsort(arms.astype(np.min_scalar_type(self.size)), kind="stable")
        arms, values, depth = arms[order], values[order], 0
        while len(arms):
            if depth == len(self.levels):
                self.levels.append(Level.empty(self.size))
            residuals, arms, values = self.levels[depth].add(arms, values)
            if not depth:
                in_time = np.empty_like(residuals)
                in_time[order] = residuals
                self._add_neighbours(in_time)
            depth += 1

    def correlations(self) -> list[Correlations]:
        """Return what each level shows, from single values on."""
        return [
            level.correlations(_LEAST_BATCHES if depth else _LEAST_VALUES)
            for depth, level in enumerate(self.levels)
        ]

    def sharing(self) -> tuple[float, float]:
        """Return the part that shared noise adds to a total's variance, and its standard score."""
        products, scatter, squares = self.shared.tolist()
        return (2 * products / squares, products / scatter**0.5) if scatter else (0.0, 0.0)

    def inflation(self, together: Callable[[], int]) -> Floats:
        """Return how many of each arm's values are worth one independent value.

        Args:
            together: Finds the most arms of one decision, whose noise may add up if they share it.
        """
        factors, levels = np.ones(self.size), self.correlations()
        alone = np.sqrt(_SEEN**2 + 2 * np.log(self.size))
        for depth, level in enumerate(levels):
            common = level.pooled()
            seen = np.where(level.scores > alone, level.estimates, 0)
            if common.scores[0] > _SEEN:
                seen = np.maximum(level.estimates, common.estimates)
            counts = np.maximum(level.counts, _LEAST_VALUES)
            # A short series hides part of its correlation, and part of its variance.
            likely = np.minimum(seen * (1 + 4 / counts), 1 - 1 / counts)
            stretch = (1 + likely) / (1 - likely)
            stretch *= 1 + np.minimum(stretch / counts, 1)
            own = _BATCH**depth * level.variances / np.maximum(levels[0].variances, 1e-300)
            # An arm with too few batches for this level keeps what the shorter ones showed.
            factors = np.where((seen > 0) & (level.counts > 0), own * stretch, factors)
        excess, score = self.sharing()
        return np.maximum(factors, min(1 + excess, together()) if score > _SEEN else 1)

    def _add_neighbours(self, residuals: Floats) -> None:
        width = min(max(self.size - 1, 1), _NEIGHBOURS)
        joined = np.concatenate([self.recent, residuals])
        products = residuals * np.convolve(
            joined[-len(residuals) - width : -1], np.ones(width), "valid"
        )
        self.shared = self.shared + np.array(
            [products.sum(), products @ products, residuals @ residuals]
        )
        self.recent = joined[-_NEIGHBOURS:].copy()


def _running_sums(values: Floats, starts: Ints, lengths: Ints) -> Floats:
    """Return the running sum within each stretch, unharmed by a larger scale in an earlier one."""
    scales = np.repeat(np.maximum(np.maximum.reduceat(np.abs(values), starts), 1e-300), lengths)
    scaled = values / scales
    running = np.cumsum(scaled)
    return np.asarray((running - np.repeat((running - scaled)[starts], lengths)) * scales)
