"""Nogoods: partial decisions whose every completion U has a large g(U), and so can be skipped."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints, Mask

LONGEST = 8
"""Longer nogoods seldom apply twice, and are not kept."""

CAPACITY = 8_000
"""The nogoods that are kept. A new one then replaces the oldest."""


class Nogoods:
    """Sets of literals, each with a floor on g(U) for every U that meets them all.

    Literal i says that arm i is in, and literal K + i that it is out. A cell is a mask of
    the literals that are forced.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._literals = np.zeros((LONGEST, CAPACITY), np.int64)
        self._floors = np.zeros(CAPACITY)
        self._added = 0

    def add(self, literals: Ints, floor: float) -> None:
        """Keep a nogood. Its column is padded with a literal that always holds."""
        if len(literals) <= LONGEST:
            at = self._added % CAPACITY
            self._literals[:, at] = 2 * self._size
            self._literals[: len(literals), at] = literals
            self._floors[at] = floor
            self._added += 1

    def opposite(self, literals: Ints) -> Ints:
        """Return the negations."""
        return (literals + self._size) % (2 * self._size)

    def tighten(self, cell: Mask, level: float) -> Ints | None:
        """Force in `cell` what g(U) < `level` implies.

        Returns:
            The nogoods that still apply, as columns; or None if no such U is in the cell.
        """
        size, kept = self._size, min(self._added, CAPACITY)
        nogoods = self._literals[:, :kept]
        applies: Mask | np.bool_ = self._floors[:kept] >= level
        # A literal counts 0 if it is forced, 1 if it is open, and more if it cannot hold.
        counts = np.zeros(2 * size + 1, np.uint8)
        while not (cell[:size] & cell[size:]).any():
            counts[:-1] = ~cell
            counts[:size][cell[size:]] = counts[size:-1][cell[:size]] = LONGEST + 1
            unmet = counts.take(nogoods).sum(axis=0, dtype=np.uint8)
            alive = applies & (unmet <= LONGEST)
            nogoods, unmet, applies = nogoods.compress(alive, axis=1), unmet[alive], np.True_
            if not unmet.all():
                break
            last = nogoods.compress(unmet == 1, axis=1)
            if not last.size:
                return nogoods
            cell[self.opposite(last[counts.take(last) == 1])] = True
        return None

    def violated(self, nogoods: Ints, cell: Mask, decision: Mask) -> Ints | None:
        """Return the open literals of a nogood that `decision` meets: as few as can be."""
        met = np.concatenate([decision, ~decision, [True]]).take(nogoods).all(axis=0)
        if not met.any():
            return None
        nogoods = nogoods.compress(met, axis=1)
        unforced = np.append(~cell, False).take(nogoods)
        at = unforced.sum(axis=0).argmin()
        return np.asarray(nogoods[unforced[:, at], at])

    def busiest_first(self, nogoods: Ints, cell: Mask, literals: Ints) -> Ints:
        """Order literals by how much forcing them would imply, which makes the best branches."""
        unforced = np.append(~cell, False).take(nogoods)
        nearly_met = nogoods.compress(unforced.sum(axis=0, dtype=np.uint8) == 2, axis=1)
        uses = np.bincount(nearly_met.ravel(), minlength=len(cell))
        return literals[np.argsort(-uses[literals], kind="stable")]
