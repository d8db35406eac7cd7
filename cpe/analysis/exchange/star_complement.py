"""The *-complement of Definition 8: the steepest independent step toward the best decision."""

from __future__ import annotations

import heapq
from itertools import count

from cpe.analysis.exchange.neighbours import cells_without
from cpe.analysis.exchange.pair_search import swappable_part
from cpe.analysis.simplicity.ratios import Rival, measure_rival, steepest_rival
from cpe.arrays import Floats, Mask
from cpe.oracle import Oracle


def star_complement(oracle: Oracle, means: Floats, decision: Mask) -> Rival | None:
    """Try the decisions on the way to a best one, the steepest first. A best one has none."""
    best = oracle.argmax(means)
    if (best == decision).all():
        return None
    order = count()
    queue: list[tuple[float, int, Mask, Mask, Mask]] = []

    def push(include: Mask, exclude: Mask) -> None:
        if rival := steepest_rival(oracle, means, decision, include, exclude):
            heapq.heappush(queue, (-rival.simplicity, next(order), rival.mask, include, exclude))

    push(decision & best, ~(decision | best))
    while True:
        _, _, found, include, exclude = heapq.heappop(queue)
        step = _independent_part(oracle, means, decision, found)
        if oracle.contains(best ^ decision ^ step.mask):
            return step
        for cell in cells_without(found, include, exclude):
            push(*cell)


def _independent_part(oracle: Oracle, means: Floats, decision: Mask, other: Mask) -> Rival:
    """Split the step to `other` until it is independent. One part is always at least as steep."""
    while ((part := swappable_part(oracle, decision, other)) != (decision ^ other)).any():
        halves = (measure_rival(means, decision, end ^ part) for end in (decision, other))
        other = max(halves, key=lambda half: half.simplicity).mask
    return measure_rival(means, decision, other)
