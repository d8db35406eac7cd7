"""The *-complement of Definition 8: the steepest independent step toward the best decision."""

from __future__ import annotations

from cpe.analysis.complexities.ratios import Rival, measure_rival, steepest_rival
from cpe.analysis.exchange.neighbours import cheapest_first
from cpe.analysis.exchange.pair_search import swappable_part
from cpe.core.arrays import Floats, Mask
from cpe.spaces.oracle import Oracle


def star_complement(oracle: Oracle, means: Floats, decision: Mask) -> Rival | None:
    """Try the decisions on the way to a best one, the steepest first.

    None says that there is no such step: `decision` is the best one, or every exchange that is
    valid between the two leads to a decision that is not independent of it.
    """
    best = oracle.argmax(means)
    if (best == decision).all():
        return None

    def steepest(include: Mask, exclude: Mask) -> tuple[float, Mask] | None:
        rival = steepest_rival(oracle, means, decision, include, exclude)
        return None if rival is None else (-rival.simplicity, rival.mask)

    for found in cheapest_first(steepest, decision & best, ~(decision | best)):
        step = _independent_part(oracle, means, decision, found)
        if oracle.contains(best ^ decision ^ step.mask):
            return step
    return None


def _independent_part(oracle: Oracle, means: Floats, decision: Mask, other: Mask) -> Rival:
    """Split the step to `other` until it is independent. One part is always at least as steep."""
    while ((part := swappable_part(oracle, decision, other)) != (decision ^ other)).any():
        halves = (measure_rival(means, decision, end ^ part) for end in (decision, other))
        other = max(halves, key=lambda half: half.simplicity).mask
    return measure_rival(means, decision, other)
