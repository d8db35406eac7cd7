"""What pulls of whole decisions say about the arms, for each of the two kinds of feedback."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Mask
from cpe.core.state import Unsaved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.feedback import Readings
from cpe.learners.models.decisions.covers import cover, covering
from cpe.learners.models.decisions.tally import (
    UNMEASURED,
    DecisionTally,
    Fit,
    measured,
    with_constant,
)
from cpe.learners.planning.allocation import off_zero, pooled_variances
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import independent, spanning
from cpe.learners.planning.tuning import STAKES
from cpe.noise.base import range_ends

MOST_IN_A_MATRIX = 200
"""With more arms, bounds and plans do without a matrix over them."""


@dataclass(frozen=True, eq=False)
class Record(ABC):
    """Some pulls of whole decisions. It never changes: `plus` gives another.

    Attributes:
        problem: The problem.
        tally: The totals by decision.
        stats: The values by arm, which totals do not give.
    """

    problem: Unsaved[Problem]
    tally: DecisionTally
    stats: Stats

    @classmethod
    def empty(cls, problem: Problem) -> Self:
        """Return the record of no pull."""
        size = problem.oracle.size
        return cls(problem, DecisionTally.empty(size), Stats.empty(size))

    def plus(self, readings: Readings) -> Self:
        """Return the record of these pulls and `readings`."""
        tally = self.tally + DecisionTally.of(readings)
        return replace(self, tally=tally, stats=self.stats + readings)

    @property
    def pulls(self) -> int:
        """The number of pulls."""
        return self.tally.totals.pulls

    @property
    def spent(self) -> float:
        """Their price."""
        return float(self.tally.totals.counts @ self.problem.prices(self.tally.decisions))

    @property
    @abstractmethod
    def means(self) -> Floats:
        """Estimates by which decisions can be ranked."""

    @property
    @abstractmethod
    def noisy(self) -> Stats:
        """The statistics that the noise model describes: one entry for each of its own."""

    @property
    def outline(self) -> Stats:
        """The `means` as one value of each arm, for code that is written for single arms."""
        return Stats(np.ones(len(self.means), np.int64), self.means, np.zeros(len(self.means)))

    @cached_property
    def variances(self) -> Floats:
        """The variance that a pull costs, by entry of the noise model. It is above 0."""
        variances = self._variances()
        # The ledger charges these, so one huge mean must not raise those of the other arms.
        return np.where(
            variances > np.maximum(ROUNDING * np.abs(self.noisy.means), 1e-120) ** 2,
            variances,
            off_zero(variances, self.outline, 0.0),
        )

    def _variances(self) -> Floats:
        """Return those of the noise model, or else the data's, drawn toward their mean."""
        noise, stats = self.problem.noise, self.noisy
        if noise is not None and not (noise.approximate and noise.warm_up(stats).any()):
            return noise.sigmas(stats) ** 2
        return pooled_variances(stats, self.means)

    @property
    def independent(self) -> bool:
        """Whether the values of a pull are taken to be independent."""
        return self.problem.noise is None or self.problem.noise.independent

    @property
    def wide(self) -> bool:
        """Whether the arms are so many that bounds and plans do without a matrix over them."""
        return False

    @abstractmethod
    def errors(self, rivals: Rivals) -> Floats:
        """Return the variance of each known rival's estimated gap. It only steers."""

    @abstractmethod
    def perturbations(self, rng: np.random.Generator, count: int) -> Floats:
        """Return rows that are distributed about as the error of `means`."""

    @abstractmethod
    def essentials(self, rivals: Rivals, known: Mask) -> Mask:
        """Return a few decisions whose pulls compare all that agree on the settled arms.

        Args:
            rivals: The leader and the settled arms.
            known: Decisions to prefer.
        """

    @abstractmethod
    def lacking(self, pulled: Mask, essentials: Mask, settled: Mask) -> Mask:
        """Return which `essentials` to add to the decisions `pulled`, to measure every open gap."""


class TotalRecord(Record):
    """Pulls that each gave one number."""

    @property
    def fit(self) -> Fit:
        """The least-squares fit of all of them."""
        return self.tally.fit

    @property
    def means(self) -> Floats:
        return self.fit.means

    @property
    def noisy(self) -> Stats:
        """The residuals, as the values of one arm whose mean is how far the measurements differ."""
        totals, counts = self.tally.totals, np.array([self.pulls - self.fit.rank + 1])
        squares = totals.squares[~totals.silent].sum() + self.fit.misfit
        offsets = self.problem.offsets
        known = np.zeros(1) if offsets is None else self.tally.decisions @ offsets
        span = np.ptp(totals.means - known) if totals.pulls else 0.0
        differ = span > ROUNDING * np.abs(np.r_[totals.means, known]).max(initial=0.0)
        return Stats(counts, counts * span * differ, np.array([squares]))

    def hidden(self, fit: Fit, rows: Floats | None = None) -> Floats:
        """Return how far lost totals can have moved each row's value in a fit, or each arm's."""
        exposure = fit.exposure(rows)
        return exposure * self.problem.lost.reach(self.noisy) if exposure.any() else exposure

    def errors(self, rivals: Rivals) -> Floats:
        errors: Floats = self.variances * (rivals.gaps(self.fit.root.T) ** 2).sum(axis=0)
        return errors

    def perturbations(self, rng: np.random.Generator, count: int) -> Floats:
        normal = rng.normal(size=(count, self.fit.rank))
        perturbations: Floats = np.sqrt(self.variances) * (normal @ self.fit.root.T)
        return perturbations

    def essentials(self, rivals: Rivals, known: Mask) -> Mask:
        return spanning(self.problem.oracle, rivals, known)

    def lacking(self, pulled: Mask, essentials: Mask, settled: Mask) -> Mask:
        rows, axes = with_constant(essentials), measured(with_constant(pulled))
        rest, wanted = rows - rows @ axes @ axes.T, np.zeros(len(rows), bool)
        if np.linalg.norm(rest - rest[0], axis=1).max() >= UNMEASURED:
            wanted[independent(rest)] = True
        return wanted


class PartRecord(Record):
    """Pulls that each gave a value for every arm of the decision."""

    @property
    def means(self) -> Floats:
        return self.stats.means

    @property
    def noisy(self) -> Stats:
        return self.stats

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each arm's least and greatest value."""
        return range_ends(self.problem.noise, self.problem.oracle.size)

    @cached_property
    def quiet(self) -> bool:
        """Whether the values are bounded, and have varied far less than their bounds allow."""
        if not np.isfinite(self.ends).all():
            return False
        counts, largest = self.stats.counts, super()._variances()
        return bool(counts @ self._bounded_variances() < STAKES.quiet * (counts @ largest))

    def _variances(self) -> Floats:
        return self._bounded_variances() if self.quiet else super()._variances()

    def _bounded_variances(self) -> Floats:
        (low, high), stats = self.ends, self.stats
        risk = self.tally.decisions.sum(axis=1).max(initial=1) * (high - low)
        own = (stats.squares + STAKES.imagined_pulls * risk**2) / np.maximum(stats.counts, 1)
        return np.asarray(np.minimum(own, super()._variances()))

    @property
    def wide(self) -> bool:
        return self.problem.oracle.size > MOST_IN_A_MATRIX

    def errors(self, rivals: Rivals) -> Floats:
        return rivals.sums(self.variances / np.maximum(self.stats.counts, 1))

    def perturbations(self, rng: np.random.Generator, count: int) -> Floats:
        errors = self.variances / np.maximum(self.stats.counts, 1)
        perturbations: Floats = np.sqrt(errors) * rng.normal(size=(count, len(errors)))
        return perturbations

    def essentials(self, rivals: Rivals, known: Mask) -> Mask:
        return cover(self.problem.oracle, ~rivals.settled, known)

    def lacking(self, pulled: Mask, essentials: Mask, settled: Mask) -> Mask:
        return covering(essentials, ~settled & ~pulled.any(axis=0))
