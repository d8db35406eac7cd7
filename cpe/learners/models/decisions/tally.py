"""Pulls of whole decisions, summed up by decision, and the least-squares fit of their totals."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.feedback import Readings

_NO_RANK = 1e-13
"""A direction is not measured if its eigenvalue is under this part of the largest."""

UNMEASURED = 1e-6
"""A vector is not measured if it is this far from the directions that are."""


_MIXTURE_PULLS = 0.25
"""The prior precision of the mixture behind `region`. Any value is valid."""


def with_constant(rows: Mask | Floats, constant: float = 1.0) -> Floats:
    """Append the constant's column: 1 for decisions, and 0 for their differences."""
    return np.column_stack([rows, np.full(len(rows), constant)]).astype(float, copy=False)


def gram(rows: Floats, weights: Floats | Ints) -> Floats:
    """Return the weighted sum of the rows' outer products."""
    scaled = rows * np.sqrt(weights)[:, None]
    matrix: Floats = scaled.T @ scaled
    return matrix


def measured(rows: Floats) -> Floats:
    """Return orthonormal columns that span `rows`."""
    sizes, turns = np.linalg.eigh(rows.T @ rows)
    basis: Floats = turns[:, sizes > _NO_RANK * sizes[-1]]
    return basis


class Fit:
    """The sums that are nearest to some decisions' totals. They mean something where it `covers`.

    Attributes:
        precisions: The eigenvalues of the design's matrix that are not 0.
        axes: Their eigenvectors, as columns. The last row is the constant's.
        means: The value of each arm. Where several fit equally well, these are the smallest.
    """

    def __init__(self, decisions: Mask, totals: Stats) -> None:
        self.decisions, self.totals = decisions, totals
        rows = with_constant(decisions)
        basis = measured(rows)
        self.precisions, turns = np.linalg.eigh(basis.T @ gram(rows, totals.counts) @ basis)
        self.axes = basis @ turns
        # Fitting distances from the mean keeps small differences of large totals.
        origin = totals.sums.sum() / max(totals.pulls, 1)
        moments = (totals.counts * (totals.means - origin)) @ rows
        solution = self.axes @ (moments @ self.axes / self.precisions)
        self.means: Floats = solution[:-1]
        self.constant = float(origin + solution[-1])

    @property
    def rank(self) -> int:
        """The number of directions that are measured, the constant's included."""
        return len(self.precisions)

    @cached_property
    def root(self) -> Floats:
        """R, such that R·Rᵀ is the covariance of `means` when the noise has a variance of 1."""
        root: Floats = self.axes[:-1] / np.sqrt(self.precisions)
        return root

    @cached_property
    def residuals(self) -> Floats:
        """Each decision's mean less its fitted value, or 0 where that may be rounding."""
        means = self.totals.means
        errors = means - self.constant - self.decisions @ self.means
        rounding = 100 * ROUNDING * (np.abs(means).max(initial=0.0) + np.abs(self.means).sum())
        return np.where(np.abs(errors) > rounding, errors, 0.0)

    @property
    def misfit(self) -> float:
        """The sum over all pulls of the squared residual."""
        return float(self.totals.counts @ self.residuals**2)

    def covers(self, rows: Floats) -> Mask:
        """Return the rows, with the constant's column, whose value the totals determine."""
        rest = rows - rows @ self.axes @ self.axes.T
        return np.asarray(np.linalg.norm(rest, axis=1) < UNMEASURED)

    def exposure(self, rows: Floats | None = None) -> Floats:
        """Return how far each row's value, or each of `means`, moves if lost totals move by 1."""
        lost, rows = self.totals.lost, self.axes[:-1] if rows is None else rows @ self.axes
        if lost is None:
            return np.zeros(len(rows))
        pulled = with_constant(self.decisions[lost > 0]) @ self.axes
        return np.asarray(np.abs(rows / self.precisions @ pulled.T) @ lost[lost > 0])

    def region(self, level: float) -> Floats:
        """Return R, such that the error of any covered row z is at most sigma·|z·R|.

        That holds at all times and however the decisions were chosen, but for `level`.
        """
        odds = np.log1p(self.precisions / _MIXTURE_PULLS).sum() - 2 * np.log(level)
        widths = np.sqrt(odds * (self.precisions + _MIXTURE_PULLS)) / self.precisions
        return np.asarray(self.axes * widths)


def distinct(decisions: Mask) -> tuple[Mask, Ints]:
    """Return the distinct rows in order of appearance, and the place of each row among them."""
    places: dict[bytes, int] = {}
    keys = np.packbits(decisions, axis=1)
    rows = np.array([places.setdefault(key.tobytes(), len(places)) for key in keys], np.int64)
    return decisions[np.unique(rows, return_index=True)[1]], rows


@dataclass(frozen=True, eq=False)
class DecisionTally:
    """Each decision that was pulled, and the statistics of its totals."""

    decisions: Mask
    totals: Stats

    @classmethod
    def empty(cls, size: int) -> DecisionTally:
        """Return the tally of no pull, for `size` arms."""
        return cls(np.zeros((0, size), bool), Stats.empty(0))

    @classmethod
    def of(cls, readings: Readings) -> DecisionTally:
        """Sum up some pulls."""
        used, rows = np.unique(readings.rows, return_inverse=True)
        decisions, places = distinct(readings.decisions[used])
        totals = Stats.of(len(decisions), places[rows], readings.totals)
        return cls(decisions, totals.losing(places[rows], readings.missing))

    @classmethod
    def planned(cls, decisions: Mask, counts: Ints) -> DecisionTally:
        """Return the tally of pulls that are yet to be measured, as if each total were 0."""
        used = counts > 0
        return cls(decisions[used], Stats(counts[used], *np.zeros((2, used.sum()))))

    @cached_property
    def fit(self) -> Fit:
        """The least-squares fit of the totals."""
        return Fit(self.decisions, self.totals)

    def __add__(self, other: DecisionTally) -> DecisionTally:
        decisions, rows = distinct(np.vstack([self.decisions, other.decisions]))
        total = Stats.empty(len(decisions))
        for part, places in zip((self, other), np.split(rows, [len(self.decisions)]), strict=True):
            total += part.totals.spread(places, len(decisions))
        return DecisionTally(decisions, total)
