"""The gain per changed arm between two decisions, and the rival that maximises it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import FLOAT_ERROR, Floats, Mask
from cpe.spaces.derived import forcing, lead
from cpe.spaces.oracle import Oracle

_MARGINS = 8
"""The ever smaller margins with which the nearest of the steepest rivals is sought."""


@dataclass(frozen=True, eq=False)
class Rival:
    """A decision V, as seen from another decision U.

    Attributes:
        mask: V.
        simplicity: G_{V,U}, what V gains on U for each arm on which they differ.
        rounding: How much of that may be rounding error. A smaller gain is given as 0.
    """

    mask: Mask
    simplicity: float
    rounding: float


def measure_rival(means: Floats, decision: Mask, other: Mask) -> Rival:
    """Return `other` as a rival of `decision`. The two must differ."""
    terms = np.where(other, means, -means)[decision != other].tolist()
    gain = math.fsum(terms) / len(terms)
    rounding = FLOAT_ERROR * sum(map(abs, terms)) / len(terms)
    return Rival(other, gain if abs(gain) > rounding else 0.0, rounding)


def favouring(means: Floats, decision: Mask, amount: float) -> Floats:
    """Move every mean by `amount` in the direction that suits `decision`.

    Under these weights, V leads U by μ_V − μ_U − amount·|U⊕V|.
    """
    return means + np.where(decision, amount, -amount)


def steepest_rival(
    oracle: Oracle,
    means: Floats,
    decision: Mask,
    include: Mask | None = None,
    exclude: Mask | None = None,
    start: Mask | None = None,
) -> Rival | None:
    """Return a V ≠ U that attains g(U), the largest (μ_V − μ_U)/|U⊕V|, of either sign.

    This is Dinkelbach's iteration. Among tied rivals it need not return the nearest.

    Args:
        oracle: The space.
        means: The weights μ.
        decision: U. It need not respect the forcing.
        include: Arms that V must hold.
        exclude: Arms that V must not hold.
        start: A guess at V that respects the forcing, to save calls.

    Returns:
        The rival, or None if no other decision respects the forcing.
    """

    def best(weights: Floats) -> Mask | None:
        if include is None and exclude is None:
            return oracle.argmax(weights)
        return oracle.argmax_forced(weights, *forcing(oracle.size, include, exclude))

    other = best(means) if start is None else start
    if other is not None and (other == decision).all():
        other = best(np.where(decision, -1.0, 1.0))
    rival = None
    while other is not None and (other != decision).any():
        found = measure_rival(means, decision, other)
        if rival is not None and found.simplicity <= rival.simplicity:
            break
        rival = found
        other = best(favouring(means, decision, rival.simplicity))
    return rival


def nearest_steepest_rival(oracle: Oracle, means: Floats, decision: Mask) -> Rival | None:
    """Return the nearest V that attains g(U). Where g(U) > 0, that is the complement C_U.

    Under weights that favour U by a little more than g(U), U is the best decision and the
    nearest such V is the second best. The margin shrinks if a less steep rival slips in.
    """
    steepest = steepest_rival(oracle, means, decision)
    if steepest is None:
        return None
    margin = max(abs(steepest.simplicity) * 2.0**-20, steepest.rounding * 2.0**10) or 1.0
    for _ in range(_MARGINS):
        weights = favouring(means, decision, steepest.simplicity + margin)
        other = _runner_up(oracle, weights, decision)
        if other is None or (other != decision).sum() >= (steepest.mask != decision).sum():
            break
        nearer = measure_rival(means, decision, other)
        if nearer.simplicity >= steepest.simplicity - steepest.rounding - nearer.rounding:
            return nearer
        margin = (steepest.simplicity - nearer.simplicity) / (2 * oracle.size)
    return steepest


def _runner_up(oracle: Oracle, weights: Floats, best: Mask) -> Mask | None:
    """Return the second best decision. It drops an arm of `best`, unless it can add to it."""
    if oracle.provides("flip_costs"):
        return oracle.argmax_flipping(weights, best, int(oracle.flip_costs(weights).argmin()))
    largest = oracle.argmax_forced(np.ones(oracle.size), best, np.zeros_like(best))
    can_grow = largest is not None and (largest != best).any()
    arms = np.flatnonzero(best | can_grow).tolist()
    others = (oracle.argmax_flipping(weights, best, arm) for arm in arms)
    found = (other for other in others if other is not None)
    return min(found, key=lambda other: lead(weights, best, other), default=None)
