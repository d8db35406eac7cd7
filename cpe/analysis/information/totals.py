"""The design for pulls that give only a decision's total."""

from __future__ import annotations

import numpy as np

from cpe.analysis.information.ceilings import ceilings
from cpe.analysis.information.designs import Flips, WholePulls
from cpe.arrays import Floats, Ints, Mask
from cpe.oracle import Oracle

MOST_ARMS = 2_000
"""Each step inverts a matrix with a row for each arm, so larger spaces are refused."""

ASCENTS = 16
"""The random starts of one search for informative decisions, on a space that is not listed."""

_RIDGE = 1e-9
_ASCENT_STEPS = 3
_SLIGHT = 1e-9


class TotalPulls(WholePulls):
    """A pull gives the sum of a decision's means, with noise of 1.

    Args:
        sigmas: 1 for each arm, or 0 for one whose mean is taken as known.
        oracle: The space.
        best: A best decision.
        listed: Every decision, or None.
    """

    def __init__(self, sigmas: Floats, oracle: Oracle, best: Mask, listed: Mask | None) -> None:
        super().__init__(sigmas, oracle, best)
        self._listed = listed
        self._signs = np.where(best, 1.0, -1.0)
        self._inverse = np.zeros((len(best), len(best)))
        self._changes, self._variance = np.zeros((0, len(best))), 0.0
        self._worths: Floats | None = None
        self._generator = np.random.default_rng(0)

    def offer(self, decision: Mask) -> None:
        self.use(decision)

    def improve(self, flips: Flips, weights: Floats) -> Floats:
        self.remix(self._worths)
        rows = self.rows * self.sigmas
        moments = (rows.T * self.mixture) @ rows
        self._inverse = np.linalg.inv(moments + _RIDGE * np.eye(len(moments)))
        solved = flips.signed @ self._inverse
        variances = (solved * flips.signed).sum(axis=1)
        # Each row is the change of the means that makes a rival lead and shows least in totals.
        self._changes = np.sqrt(weights)[:, None] * solved * self.sigmas
        self._variance = float(weights @ variances)
        self._worths = ((rows @ (self._changes.T @ self._changes)) * rows).sum(axis=1)
        self._worths = np.maximum(self._worths, 0.0)
        self.seeming = self._variance**2 / float(self._worths.max())
        return np.asarray(variances / self.seeming)

    def spreads(self, flips: Mask) -> Floats:
        signed = flips * self._signs
        return np.asarray(((signed @ self._inverse) * signed).sum(axis=1) / (self.seeming or 1.0))

    def shift(self, arms: Ints, gap: float) -> Floats:
        """Return the least visible change of the means by which a rival makes up `gap`."""
        solved = self._signs[arms] @ self._inverse[arms]
        return np.asarray(-gap * (solved / (solved[arms] @ self._signs[arms])))

    def extend(self) -> bool:
        if self._worths is None:
            return False
        axes = self._axes()
        if self._listed is None:
            found = np.array([self._ascend(axes) for _ in range(ASCENTS)])
        else:
            found = self._listed
        worths = ((found @ axes) ** 2).sum(axis=1)
        if self._listed is not None:
            self._raise(float(worths.max()))
        top = np.argsort(-worths)[: len(axes)]
        better = top[worths[top] > self._worths.max() * (1 + self.slack)]
        return sum(map(self.use, found[better])) > 0

    def prove(self) -> bool:
        if self._worths is None:
            return True
        axes = self._axes()
        if self._listed is not None:
            self._raise(float(((self._listed @ axes) ** 2).sum(axis=1).max()))
        else:
            for ceiling in ceilings(self.oracle, axes, self.rows, self.mixture):
                self._raise(ceiling)
                if self.seeming <= self.floor * (1 + self.slack):
                    break
        return self.seeming <= self.floor * (1 + self.slack)

    def _raise(self, ceiling: float) -> None:
        self.floor = max(self.floor, self._variance**2 / ceiling)

    def _axes(self) -> Floats:
        """Return orthogonal columns L such that a decision x is worth |Lᵀx|²."""
        _, sizes, turns = np.linalg.svd(self._changes, full_matrices=False)
        kept = sizes > _SLIGHT * sizes[0]
        return np.asarray(turns[kept].T * sizes[kept])

    def _ascend(self, axes: Floats) -> Mask:
        """Return a decision of high worth, by following the gradient from a random start."""
        decision = self.oracle.good_leader(axes @ self._generator.normal(size=axes.shape[1]))
        for _ in range(_ASCENT_STEPS):
            decision, before = self.oracle.good_leader(axes @ (decision @ axes)), decision
            if (decision == before).all():
                break
        return decision
