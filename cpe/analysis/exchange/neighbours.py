"""The decisions around and between given ones, nearest first."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from cpe.core.arrays import Mask
from cpe.spaces.derived import flip
from cpe.spaces.oracle import Oracle


def nearest(oracle: Oracle, centre: Mask, include: Mask, exclude: Mask) -> Mask | None:
    """Return a decision nearest to `centre` among those that respect the forcing."""
    return oracle.argmax_forced(np.where(centre, 1.0, -1.0), include, exclude)


def nearest_first(
    oracle: Oracle, centre: Mask, include: Mask, exclude: Mask, reach: int
) -> Iterator[Mask]:
    """Yield the decisions within `reach` of `centre` that respect the forcing, nearest first."""

    def solve(include: Mask, exclude: Mask) -> tuple[float, Mask] | None:
        found = nearest(oracle, centre, include, exclude)
        if found is None or (distance := int((found != centre).sum())) > reach:
            return None
        return distance, found

    return cheapest_first(solve, include, exclude)


def cheapest_first(
    solve: Callable[[Mask, Mask], tuple[float, Mask] | None], include: Mask, exclude: Mask
) -> Iterator[Mask]:
    """Yield the decisions that respect a forcing, in order of any cost, after Lawler.

    Args:
        solve: Gives the least cost under a forcing, with its decision; or None to drop the cell.
        include: Arms that every decision must hold.
        exclude: Arms that none may hold.
    """
    order = count()
    queue: list[tuple[float, int, Mask, Mask, Mask]] = []

    def push(include: Mask, exclude: Mask) -> None:
        if solved := solve(include, exclude):
            cost, found = solved
            heapq.heappush(queue, (cost, next(order), found, include, exclude))

    push(include, exclude)
    while queue:
        _, _, found, include, exclude = heapq.heappop(queue)
        yield found
        for cell in _cells_without(found, include, exclude):
            push(*cell)


def _cells_without(decision: Mask, include: Mask, exclude: Mask) -> Iterator[tuple[Mask, Mask]]:
    """Split the rest of a cell by the first arm that differs from `decision`."""
    free = ~(include | exclude)
    for arm in np.r_[np.flatnonzero(free & decision), np.flatnonzero(free & ~decision)].tolist():
        yield flip(decision, arm, include, exclude)
        include, exclude = flip(~decision, arm, include, exclude)
