"""The decisions around and between given ones, nearest first."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from cpe.arrays import Mask
from cpe.derived import flip
from cpe.oracle import Oracle


def nearest(oracle: Oracle, centre: Mask, include: Mask, exclude: Mask) -> Mask | None:
    """Return a decision nearest to `centre` among those that respect the forcing."""
    return oracle.argmax_forced(np.where(centre, 1.0, -1.0), include, exclude)


def nearest_first(
    oracle: Oracle, centre: Mask, include: Mask, exclude: Mask, reach: int
) -> Iterator[Mask]:
    """Yield the decisions within `reach` of `centre` that respect the forcing, nearest first."""
    order = count()
    queue: list[tuple[int, int, Mask, Mask, Mask]] = []

    def push(include: Mask, exclude: Mask) -> None:
        found = nearest(oracle, centre, include, exclude)
        if found is not None and (distance := int((found != centre).sum())) <= reach:
            heapq.heappush(queue, (distance, next(order), found, include, exclude))

    push(include, exclude)
    while queue:
        _, _, found, include, exclude = heapq.heappop(queue)
        yield found
        for cell in cells_without(found, include, exclude):
            push(*cell)


def cells_without(decision: Mask, include: Mask, exclude: Mask) -> Iterator[tuple[Mask, Mask]]:
    """Split the rest of a cell by the first arm that differs from `decision`, after Lawler."""
    free = ~(include | exclude)
    for arm in np.r_[np.flatnonzero(free & decision), np.flatnonzero(free & ~decision)].tolist():
        yield flip(decision, arm, include, exclude)
        include, exclude = flip(~decision, arm, include, exclude)
