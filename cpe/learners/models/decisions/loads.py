"""How well a round of whole decisions would measure each rival. It only steers."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.decisions.fit import measured, with_constant
from cpe.learners.models.decisions.tally import DecisionTally
from cpe.learners.planning.rivals import Rivals

_SLACK = 2.0
"""How much worse than a rival the other directions among its arms may be measured."""

_FAINT = 1e-4
"""While whole pulls are handed out, this part of the ideal ones keeps all variances finite."""


class Loads(ABC):
    """Each rival's load, its variance over its gap squared, as a function of a pool's pulls.

    One more load comes last. It stands for the rivals that are not known.
    """

    @abstractmethod
    def loads(self, counts: Floats) -> Floats:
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

    def __init__(
        self, rivals: Rivals, gaps: Floats, pool: Mask, earlier: DecisionTally, variances: Floats
    ) -> None:
        self.open = ~rivals.settled
        rows = with_constant(pool[:, self.open])
        self.basis = measured(rows)
        self.rows = rows @ self.basis
        apart = (rivals.leader - rivals.masks.astype(float))[:, self.open]
        shares = (gaps**2 / np.abs(apart).sum(axis=1))[:, None]
        allowed = np.where(apart, shares, shares.max()).min(axis=0)
        sides = measured(rows[:, :-1] - rows[0, :-1])
        sizes, turns = np.linalg.eigh((sides.T * allowed) @ sides)
        others = sides @ turns / np.sqrt(_SLACK * len(sizes) * np.maximum(sizes, allowed.min()))
        apart = np.vstack([apart / gaps[:, None], others.T])
        self.apart = np.sqrt(variances) * (with_constant(apart, 0.0) @ self.basis)
        self.owners = np.minimum(np.arange(len(apart)), len(gaps))
        known = with_constant(earlier.decisions[:, self.open]) @ self.basis
        self.earlier = (known.T * earlier.totals.counts) @ known

    def loads(self, counts: Floats) -> Floats:
        self.solved = self.apart @ self._inverse(counts)
        return np.maximum(np.bincount(self.owners, (self.solved * self.apart).sum(axis=1)), 0.0)

    def gains(self, weights: Floats) -> Floats:
        self.form = (self.solved.T * weights[self.owners]) @ self.solved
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
        form = (self.apart.T * weights[self.owners]) @ self.apart
        form = form / np.trace(form) + _FAINT / len(form) * np.eye(len(form))
        rows, inverse = self.rows, self._inverse(whole + _FAINT * counts)
        solved = rows @ inverse
        reach, leverages = ((solved @ form) * solved).sum(axis=1), (solved * rows).sum(axis=1)
        while (affordable := prices <= left).any():
            gains = np.abs(reach) / ((1 + np.abs(leverages)) * prices)
            row = int(np.where(affordable, gains, -1.0).argmax())
            whole[row] += 1
            left -= prices[row]
            # Sherman and Morrison's update of the inverse, for one more pull.
            step = inverse @ rows[row]
            step /= np.sqrt(1 + abs(step @ rows[row]))
            overlaps, tilt = rows @ step, form @ step
            reach -= overlaps * (2 * (rows @ (inverse @ tilt)) - overlaps * (step @ tilt))
            leverages -= overlaps**2
            inverse -= step[:, None] * step
        return whole

    def _inverse(self, counts: Floats) -> Floats:
        matrix = self.earlier + (self.rows.T * counts) @ self.rows
        inverse: Floats = np.linalg.inv(matrix + 1e-14 * np.trace(matrix) * np.eye(len(matrix)))
        return inverse


class PartLoads(Loads):
    """With a value for each arm, a gap's variance sums those of the arms that the rival flips.

    Unless the values of a pull are independent, their deviations add within the pull. The gains
    treat that as a fixed factor on each rival.
    """

    def __init__(
        self,
        rivals: Rivals,
        gaps: Floats,
        pool: Mask,
        earlier: DecisionTally,
        variances: Floats,
        *,
        independent: bool,
    ) -> None:
        self.open = ~rivals.settled & pool.any(axis=0)
        self.rows = pool[:, self.open].astype(float)
        self.flips = np.pad(rivals.flips[:, self.open] / gaps[:, None], ((0, 1), (0, 0)))
        self.earlier = earlier.totals.counts @ earlier.decisions[:, self.open]
        self.noise, self.independent = variances[self.open], independent

    def loads(self, counts: Floats) -> Floats:
        self.values = np.maximum(self.earlier + counts @ self.rows, 1e-100)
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
        values = self.earlier + whole @ self.rows + _FAINT**2
        useful = self.rows.any(axis=1)
        while (affordable := useful & (prices <= left)).any():
            gains = self.rows @ (needs / (values * (values + 1))) / prices
            row = int(np.where(affordable, gains, -1.0).argmax())
            whole[row] += 1
            left -= prices[row]
            values += self.rows[row]
        return whole

    def _needs(self, weights: Floats) -> Floats:
        needs: Floats = self.noise * ((weights * self.factors) @ self.flips**2)
        return needs
