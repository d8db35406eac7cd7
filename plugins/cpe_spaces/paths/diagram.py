"""Best paths in a network with cycles, by dynamic programming over its decision diagram."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from cpe import Floats, Mask
from cpe_spaces.paths.frontier import Level

_FINISH = np.array([-np.inf, 0.0])  # the totals of the dead and the live state at either end
_BATCH = 512  # the paths that are listed at once


class Diagram:
    """Answers queries on levels whose walks from the root are exactly the simple paths.

    A walk leaves or takes each level's edge, so forcing an edge closes one of the two ways.
    """

    def __init__(self, levels: list[Level]) -> None:
        self._levels = levels
        self.states = sum(len(skip) for _, skip, _ in levels)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best path that respects the forcing, or None."""
        gains, needed, barred = weights.tolist(), include.tolist(), exclude.tolist()
        totals = self._to_finish(gains, needed, barred)
        if totals[0][1] == -np.inf:
            return None
        path, state = np.zeros(len(gains), bool), 1
        for (edge, skip, take), here, after in zip(self._levels, totals, totals[1:], strict=False):
            skipped = skip.item(state)
            if needed[edge] or after.item(skipped) < here.item(state):
                path[edge], state = True, take.item(state)
            else:
                state = skipped
        return path

    def values(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return the best total with each edge, and without it."""
        gains, needed, barred = weights.tolist(), include.tolist(), exclude.tolist()
        inside, outside = np.full((2, len(gains)), -np.inf)
        before = _FINISH
        totals = self._to_finish(gains, needed, barred)
        for (edge, skip, take), after in zip(self._levels, totals[1:], strict=True):
            reached = np.full(len(after), -np.inf)
            if not needed[edge]:
                np.maximum.at(reached, skip, before)
                outside[edge] = (reached + after).max()
            if not barred[edge]:
                before = before + gains[edge]
                np.maximum.at(reached, take, before)
                inside[edge] = (before + after.take(take)).max()
            before = reached
        return inside, outside

    def paths(self) -> Iterator[Mask]:
        """Yield every path once: the n-th leaves an edge if more than n of those left do."""
        ways = [np.array([0, 1])]
        for _, skip, take in reversed(self._levels):
            ways.append(np.minimum(ways[-1][skip] + ways[-1][take], 2**61))
        total = int(ways.pop()[1])
        for first in count(0, _BATCH):
            if first >= total:
                return
            ranks = np.arange(first, min(first + _BATCH, total))
            states = np.ones(len(ranks), np.int64)
            paths = np.zeros((len(ranks), len(self._levels)), bool)
            for (edge, skip, take), after in zip(self._levels, reversed(ways), strict=True):
                leaving = after[skip[states]]
                paths[:, edge] = taking = ranks >= leaving
                ranks -= leaving * taking
                states = np.where(taking, take[states], skip[states])
            yield from paths

    def _to_finish(
        self, gains: list[float], needed: list[bool], barred: list[bool]
    ) -> list[Floats]:
        """Return, for each level, the best total from each of its states to the finish."""
        totals = [_FINISH]
        for edge, skip, take in reversed(self._levels):
            after = totals[-1]
            if barred[edge]:
                here = after.take(skip)
            else:
                here = after.take(take)
                here += gains[edge]
                if not needed[edge]:
                    np.maximum(here, after.take(skip), out=here)
            totals.append(here)
        return totals[::-1]
