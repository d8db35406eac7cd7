"""Arm simplicities on a space that has been listed."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cpe.analysis.complexities.bracket import Bracket
from cpe.core.arrays import FLOAT_ERROR, Floats, Ints, Mask
from cpe.deadlines import Deadline

ALL_PAIRS = 256
"""Up to this many decisions, comparing all pairs is the fastest way."""

BLOCK = 1_000_000
"""The pairs of decisions that are compared at once."""


class Listing:
    """Every decision of a space, one to a row."""

    def __init__(self, rows: Mask) -> None:
        self.rows = rows

    def losses(self, means: Floats) -> tuple[Floats, Mask]:
        """Return what each decision loses to a best one, and the arms on which it differs."""
        # Sums of the coarse parts are exact, so that large means cancel without a trace.
        grid = np.spacing(np.abs(means).max(initial=0.0)) * 2.0**26
        coarse = np.round(means / grid) * grid
        parts = np.column_stack([coarse, means - coarse])
        totals = self.rows @ parts
        best = self.rows[(totals - totals[totals[:, 0].argmax()]).sum(axis=1).argmax()]
        flips = self.rows != best
        sums = flips @ np.column_stack([np.where(best[:, None], parts, -parts), np.abs(means)])
        losses = sums[:, 0] + sums[:, 1]
        return np.where(losses > FLOAT_ERROR * sums[:, 2], losses, 0.0), flips

    def gaps(self, means: Floats) -> Floats:
        """Return Chen's gaps."""
        return _least_by_arm(*self.losses(means))

    def bracket(self, means: Floats, deadline: Deadline, contest: Mask | None = None) -> Bracket:
        """Bound each G_i, as the least g(U) over the decisions U that flip arm i.

        Each round finds g(U) for the most promising U of every open arm. Their complements
        then raise the floors on g of the decisions still alive, which rules most of them out.

        Args:
            means: The means.
            deadline: When to stop short of exact values.
            contest: If given, stop once the simplest of these arms is known.
        """
        losses, flips = self.losses(means)
        if len(losses) <= ALL_PAIRS:
            steepest = ((losses[:, None] - losses) / self._all_distances).max(axis=1)
            exact = _least_by_arm(steepest, flips)
            return Bracket(exact, exact.copy())
        floors = losses / np.maximum(flips.sum(axis=1), 1)
        bracket = Bracket(_least_by_arm(floors, flips), _least_by_arm(losses, flips))
        alive, batch, most = np.argsort(floors), 0, max(BLOCK // len(losses), 1)
        while (arms := bracket.undecided(contest)).any() and not deadline.passed:
            useful = flips[alive][:, arms] & (floors[alive, None] < bracket.upper[arms])
            hopeful = useful.any(axis=0)
            firsts = alive[useful.argmax(axis=0)]
            bracket.lower[arms] = np.where(hopeful, floors[firsts], bracket.upper[arms])
            alive = alive[useful.any(axis=1)]
            if not alive.size:
                break
            # Where the cuts are weak, there are many rounds, so each takes more than the last.
            picked, batch = np.union1d(firsts[hopeful][:most], alive[:batch]), min(batch + 4, most)
            better = np.flatnonzero(losses <= losses[picked].max())
            gains = losses[picked, None] - losses[better]
            gains /= self._distances(picked, better)
            floors[picked] = gains.max(axis=1)
            for row in picked.tolist():
                bracket.cap(flips[row], floors[row], self.rows[row])
            rivals = np.unique(better[gains.argmax(axis=1)])
            gains = (losses[alive] - losses[rivals, None]) / self._distances(rivals, alive)
            floors[alive] = np.maximum(floors[alive], gains.max(axis=0))
            alive = alive[np.argsort(floors[alive])]
        return bracket

    @cached_property
    def _signs(self) -> NDArray[np.float32]:
        return np.where(self.rows, np.float32(1), np.float32(-1))

    @cached_property
    def _all_distances(self) -> Floats:
        return self._distances(slice(None), slice(None)).astype(float)

    def _distances(self, some: Ints | slice, others: Ints | slice) -> NDArray[np.float32]:
        """Return |U⊕V| for two sets of rows, with 1 in place of 0."""
        distances = np.asarray((self._signs[some] / -2) @ self._signs[others].T, np.float32)
        distances += self.rows.shape[1] / 2
        return np.maximum(distances, 1, out=distances)


def _least_by_arm(values: Floats, flips: Mask) -> Floats:
    spread = np.broadcast_to(values[:, None], flips.shape)
    return np.asarray(spread.min(axis=0, where=flips, initial=np.inf))
