"""Designs for pulls that give only a decision's total.

docs/explanation/oracle-methods.md has the arguments.

A total is the sum of its arms' means and of an unknown constant, with noise of 1. An arm whose
sigma is 0 has a known mean.
"""

from __future__ import annotations

import numpy as np

from cpe.analysis.lower_bounds.designs import ArmSets, WholePulls
from cpe.core.arrays import Floats, Ints, Mask
from cpe.spaces.oracle import Oracle

MOST_ARMS = 2_000
"""Each step factors a matrix with a row for each arm, so larger spaces are refused."""

_RIDGE = 1e-9
"""Added to the diagonal of the information matrix, which may be singular."""

_NEGLIGIBLE = 1e-14
"""Smaller eigenvalues than this part of the largest are rounding error."""


class TotalPulls(WholePulls):
    """What both designs share: the covariance of the estimated means."""

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._signs: Floats = np.where(best, 1.0, -1.0)
        self._covariance = np.zeros((len(best), len(best)))

    def spreads(self, flips: Mask) -> Floats:
        return self._variances(np.where(flips, self._signs, 0.0))

    def shift(self, arms: Ints, gap: float) -> Floats:
        """Return the least visible change of the means by which a rival makes up `gap`."""
        solved = self._signs[arms] @ self._covariance[arms]
        return np.asarray(-gap * (solved / (solved[arms] @ self._signs[arms])))

    def _variances(self, differences: Floats) -> Floats:
        return np.asarray(((differences @ self._covariance) * differences).sum(axis=1))


class ListedTotals(TotalPulls):
    """The best mixture of the decisions of a listed space."""

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask, listed: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._listed = listed
        self._changes = np.zeros((0, len(best)))

    def offer(self, decision: Mask) -> None:
        self.use(decision)

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        self.remix()
        signed = np.where(flips.rows, self._signs, 0.0)
        centred = (self.used.rows - self.shares) * self.sigmas
        information = (centred.T * self.mixture) @ centred
        inverse = np.linalg.inv(information + _RIDGE * np.eye(len(information)))
        solved = signed @ inverse
        # Each row is the change of the means that makes a rival lead and shows least in totals.
        self._changes = np.sqrt(weights)[:, None] * solved * self.sigmas
        self.rate(float(weights @ (solved * signed).sum(axis=1)), self._worths(self.used.rows))
        self._covariance = inverse / self.floor_so_far
        return self._variances(signed)

    def most_informative(self) -> tuple[Mask, float, float]:
        worths = self._worths(self._listed)
        return self._listed[worths.argmax()], float(worths.max()), 0.0

    def _worths(self, rows: Floats | Mask) -> Floats:
        centred = rows - self.shares
        worths = ((centred @ (self._changes.T @ self._changes)) * centred).sum(axis=1)
        return np.asarray(np.maximum(worths, 0.0))


class RelaxedTotals(TotalPulls):
    """A design whose arms are as often in a pull as in a mixture, but may be correlated at will.

    No real design does better, and what a decision is worth to this one is linear.
    """

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask) -> None:
        super().__init__(sigmas, oracle, best)
        self._prices, self._uses = np.ones(len(best)), np.ones(len(best))
        self._varied = np.zeros_like(best)

    def offer(self, decision: Mask) -> None:
        if ((flips := decision != self.best) > self._varied).any():
            self._varied |= flips
            self.use(decision)

    def improve(self, flips: ArmSets, weights: Floats) -> Floats:
        self.remix()
        signed = np.where(flips.rows, self._signs, 0.0)
        room = np.maximum(self.shares * (1 - self.shares), _NEGLIGIBLE)
        prices = np.where(flips.by_arm(weights) > 0, self._uses / room, 0.0)
        self._prices = prices / prices.max()
        roots = np.sqrt(self._prices)
        scaled = signed * roots
        squares, axes = np.linalg.eigh((scaled.T * weights) @ scaled)
        least = _NEGLIGIBLE * squares[-1]
        sizes = np.sqrt(np.maximum(squares, least))
        self._uses = axes**2 @ sizes
        self.rate(float(sizes[squares > least].sum()), self._worths(self.used.rows))
        # This is 1 when each arm varies just as much as its share allows, and more until then.
        priced = self._prices > 0
        strain = (self._uses[priced] ** 2 / (self._prices * room)[priced]).sum() / self.floor_so_far
        axes *= roots[:, None]
        self._covariance = (axes / sizes) @ axes.T * (strain / sizes.sum())
        return self._variances(signed)

    def most_informative(self) -> tuple[Mask, float, float]:
        decision, doubt = self.maximize(self._prices * (1 - 2 * self.shares))
        return decision, float(self._worths(decision[None])[0]), doubt

    def _worths(self, rows: Floats | Mask) -> Floats:
        return np.asarray((rows - self.shares) ** 2 @ self._prices)
