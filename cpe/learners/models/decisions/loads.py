"""How well a round of whole decisions would measure each rival. It only steers."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.decisions.fit import gram, measured, with_constant
from cpe.learners.planning.rivals import Rivals

_SLACK = 2.0
"""How much worse than a rival the other directions among its arms may be measured."""

_FAINT = 1e-4
"""While whole pulls are handed out, this part of the ideal ones keeps all variances finite."""

_DIRECTIONS_A_PULL = 12
"""Whole pulls are handed out in groups: one, and one more for every so many directions."""


class Loads(ABC):
    """Each rival's load, its variance over its gap squared, as a function of a pool's pulls.

    One more load comes last. It stands for the rivals that are not known.
    """

    @abstractmethod
    def of(self, counts: Floats) -> Floats:
        """Return the loads under `counts`, which the methods below then assume."""

    @abstractmethod
    def gains(self, weights: Floats) -> Floats:
        """Return how fast pulls of each decision of the pool lower the weighted loads."""

    @abstractmethod
    def slopes(self, decision: Mask) -> Floats:
        """Return how the last `gains` would change with each arm, at any decision."""

    @abstractmethod
    def whole(self, counts: Floats, weights: Floats, prices: Floats, price: float) -> Ints:
        """Round `counts` down, then add the pulls that gain the most, for at most `price`."""


class TotalLoads(Loads):
    """For totals, the variance of a gap y is y·A⁻¹·y, where A sums each pull's outer product.

    A certificate bounds that by a diagonal, which one badly measured direction spoils, even if no
    near rival takes it. So the last load is the mean over all directions, each with the gap that
    its arms have in their nearest rivals.
    """

    def __init__(self, rivals: Rivals, gaps: Floats, pool: Mask, variances: Floats) -> None:
        self.open = ~rivals.settled
        rows = with_constant(pool[:, self.open])
        self.basis = measured(rows)
        self.rows = rows @ self.basis
        apart = (rivals.leader - rivals.masks.astype(float))[:, self.open]
        shares = (gaps**2 / np.abs(apart).sum(axis=1))[:, None]
        allowed = np.where(apart, shares, shares.max()).min(axis=0)
        # The differences between decisions are the directions with no part of the constant.
        sides = self.basis[:-1] @ _across(self.basis[-1])
        factor = np.linalg.cholesky(gram(sides, np.maximum(allowed, 1e-12 * allowed.max())))
        others = np.linalg.solve(factor, sides.T).T / np.sqrt(_SLACK * len(factor))
        apart = np.vstack([apart / gaps[:, None], others.T])
        self.apart = np.sqrt(variances) * (with_constant(apart, 0.0) @ self.basis)
        self.owners = np.minimum(np.arange(len(apart)), len(gaps))

    def of(self, counts: Floats) -> Floats:
        self.solved = self.apart @ self._inverse(counts)
        return np.maximum(np.bincount(self.owners, (self.solved * self.apart).sum(axis=1)), 0.0)

    def gains(self, weights: Floats) -> Floats:
        self.form = gram(self.solved, weights[self.owners])
        gains: Floats = ((self.rows @ self.form) * self.rows).sum(axis=1)
        return np.maximum(gains, 0.0)

    def slopes(self, decision: Mask) -> Floats:
        slopes = np.zeros(len(decision))
        inner = np.append(decision[self.open], 1.0) @ self.basis
        slopes[self.open] = 2 * self.basis[:-1] @ (self.form @ inner)
        return slopes

    def whole(self, counts: Floats, weights: Floats, prices: Floats, price: float) -> Ints:
        whole = np.floor(counts * (1 - 1e-12)).astype(np.int64)
        left = price - float(whole @ prices)
        form = gram(self.apart, weights[self.owners])
        form = form / np.trace(form) + _FAINT / len(form) * np.eye(len(form))
        rows, inverse = self.rows, self._inverse(whole + _FAINT * counts)
        solved = rows @ inverse
        reach, leverages = ((solved @ form) * solved).sum(axis=1), (solved * rows).sum(axis=1)
        at_once = 1 + len(form) // _DIRECTIONS_A_PULL
        for _ in range(len(rows)):
            gains = np.where(prices <= left, np.abs(reach) / ((1 + np.abs(leverages)) * prices), -1)
            chosen = np.argsort(-gains, kind="stable")[:at_once]
            if not len(chosen := chosen[prices[chosen].cumsum() <= left]):
                break
            whole[chosen] += 1
            left -= prices[chosen].sum()
            # This is Woodbury's update of the inverse, for the pulls that were chosen.
            steps = inverse @ rows[chosen].T
            sizes, turns = np.linalg.eigh(rows[chosen] @ steps)
            steps = steps @ turns / np.sqrt(1 + np.abs(sizes))
            overlaps, tilts = rows @ steps, form @ steps
            changes = 2 * (rows @ (inverse @ tilts)) - overlaps @ (steps.T @ tilts)
            reach -= (overlaps * changes).sum(axis=1)
            leverages -= (overlaps**2).sum(axis=1)
            inverse -= steps @ steps.T
        return whole

    def _inverse(self, counts: Floats) -> Floats:
        matrix = gram(self.rows, counts)
        inverse: Floats = np.linalg.inv(matrix + 1e-14 * np.trace(matrix) * np.eye(len(matrix)))
        return inverse


class PartLoads(Loads):
    """With a value for each arm, a gap's variance sums those of the arms that the rival flips.

    Unless the values of a pull are independent, their deviations add within the pull. The gains
    treat that as a fixed factor on each rival.
    """

    def __init__(
        self, rivals: Rivals, gaps: Floats, pool: Mask, variances: Floats, *, independent: bool
    ) -> None:
        self.open = ~rivals.settled & pool.any(axis=0)
        self.rows = pool[:, self.open].astype(float)
        self.flips = np.pad(rivals.flips[:, self.open] / gaps[:, None], ((0, 1), (0, 0)))
        self.noise, self.independent = variances[self.open], independent

    def of(self, counts: Floats) -> Floats:
        self.values = np.maximum(counts @ self.rows, 1e-100)
        loads: Floats = self.flips**2 @ (self.noise / self.values)
        self.factors = np.ones(len(loads))
        if not self.independent:
            used = counts > 0
            shares = self.rows[used] * (np.sqrt(self.noise) / self.values)
            alone = self.flips**2 @ (counts[used] @ shares**2)
            together = (self.flips @ shares.T) ** 2 @ counts[used]
            self.factors = np.maximum(together / np.maximum(alone, 1e-300), 1.0)
        return loads * self.factors

    def gains(self, weights: Floats) -> Floats:
        self.worth = self._needs(weights) / self.values**2
        gains: Floats = self.rows @ self.worth
        return gains

    def slopes(self, decision: Mask) -> Floats:
        slopes = np.zeros(len(decision))
        slopes[self.open] = self.worth
        return slopes

    def whole(self, counts: Floats, weights: Floats, prices: Floats, price: float) -> Ints:
        whole = np.floor(counts * (1 - 1e-12)).astype(np.int64)
        left = price - float(whole @ prices)
        needs = self._needs(weights)
        needs = np.maximum(needs / needs.max(), _FAINT)
        values = whole @ self.rows + _FAINT**2
        useful = self.rows.any(axis=1)
        for _ in range(len(prices)):
            if not (affordable := useful & (prices <= left)).any():
                break
            gains = self.rows @ (needs / (values * (values + 1))) / prices
            row = int(np.where(affordable, gains, -1.0).argmax())
            whole[row] += 1
            left -= prices[row]
            values += self.rows[row]
        return whole

    def _needs(self, weights: Floats) -> Floats:
        needs: Floats = self.noise * ((weights * self.factors) @ self.flips**2)
        return needs


def _across(vector: Floats) -> Floats:
    """Return orthonormal columns that span all that is orthogonal to `vector`."""
    basis: Floats = np.linalg.qr(vector[:, None], mode="complete")[0][:, 1:]
    return basis
