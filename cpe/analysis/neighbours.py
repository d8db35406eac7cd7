"""The decisions around and between given ones, nearest first."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from cpe.analysis.clock import Deadline
from cpe.arrays import Mask
from cpe.derived import flip
from cpe.errors import TooLargeError
from cpe.oracle import Oracle


def nearest(oracle: Oracle, centre: Mask, include: Mask, exclude: Mask) -> Mask | None:
    """Return a decision nearest to `centre` among those that respect the forcing."""
    return oracle.argmax_forced(np.where(centre, 1.0, -1.0), include, exclude)


def nearest_first(
    oracle: Oracle, centre: Mask, include: Mask, exclude: Mask, reach: int
) -> Iterator[Mask | None]:
    """Yield the decisions within `reach` of `centre` that respect the forcing, nearest first.

    This is Lawler's partition: what remains of a cell is split by the first arm that differs
    from its nearest decision. None follows every oracle call, so that a caller can give up.
    """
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
        free = ~(include | exclude)
        for arm in [
            *np.flatnonzero(free & found).tolist(),
            *np.flatnonzero(free & ~found).tolist(),
        ]:
            push(*flip(found, arm, include, exclude))
            include, exclude = flip(~found, arm, include, exclude)
            yield None


def swappable_part(oracle: Oracle, first: Mask, second: Mask, deadline: Deadline) -> Mask:
    """Return arms that two decisions can swap: all on which they differ only if no fewer do.

    What remains of a swappable part is swappable too, so one within half the distance exists.

    Raises:
        TooLargeError: The time ran out.
    """
    part = oracle.split(first, second)
    if part is not None:
        return part
    differs: Mask = first != second
    shared = first & second, ~(first | second)
    for between in nearest_first(oracle, first, *shared, reach=int(differs.sum()) // 2):
        if between is not None and (between != first).any() and oracle.contains(between ^ differs):
            return between ^ first
        if deadline.passed:
            raise TooLargeError(
                f"{deadline.seconds:g} s did not settle whether two decisions {differs.sum():,} "
                "arms apart are independent; raise time_limit, or give the space a split method"
            )
    return differs
