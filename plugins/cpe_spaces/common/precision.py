"""Arithmetic that keeps small differences between large weights."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cpe import Floats, Ints, Mask

_OUTLIER_RATIO = 1024  # a regret this many times the best total's calls for a finer solve
_MAX_SHIFT = 1000  # scaled weights stay below 2 to this power, so that none overflows


def ranks(weights: Floats) -> Ints:
    """Number the weights from the largest down. A best basis of a matroid needs no more."""
    places = np.empty(len(weights), np.int64)
    places[np.argsort(-weights)] = np.arange(len(weights))
    return places


def two_parts(weights: Floats, terms: int) -> tuple[Floats, Floats]:
    """Split weights into a coarse part, of which any `terms` add up exactly, and the rest."""
    # Adding a large number rounds the low bits away.
    large = math.ldexp(1.5, math.frexp(np.abs(weights).max(initial=0.0) * 2 * terms)[1])
    coarse = weights + large
    coarse -= large
    return coarse, weights - coarse


def without_offset(weights: Floats, most: int) -> Floats:
    """Return weights of less range with the same best matchings, of up to `most` edges.

    A negative edge is in no best matching, whatever its size. If the positive weights are so
    alike that one more edge always wins, their common part can shrink.
    """
    top = float(weights.max(initial=0.0))
    if top == 0:
        return np.sign(weights)
    gains = weights > 0
    floor = float(weights[gains].min())
    offset = 2 * most * (top - floor)
    if 0 < offset < floor / 2:
        return np.where(gains, np.maximum(weights, floor) - floor + offset, -offset)
    return np.maximum(weights, -top)


def integer_regrets(weights: Floats, groups: Ints, bits: int) -> tuple[Floats, int]:
    """Return how far each weight is below the best of its group, as whole numbers.

    The weights are rounded before they are subtracted, so that sums of equal weights tie.

    Returns:
        The regrets times 2**shift, which are at most 2**bits + 1, and the shift.
    """
    tops = _group_tops(weights, groups)
    shift = bits - math.frexp((tops - weights).max())[1]
    shift = min(shift, _MAX_SHIFT - math.frexp(np.abs(weights).max())[1])
    return np.rint(np.ldexp(tops, shift)) - np.rint(np.ldexp(weights, shift)), shift


def best_one_of_each(
    weights: Floats, groups: Ints, bits: int, solve: Callable[[Ints, Ints], Mask | None]
) -> Mask | None:
    """Use an integer solver on a space whose decisions take one arm from every group.

    A far-off weight would leave the others few digits. But an arm whose regret exceeds the
    total regret of a known decision is in no best one, so it is dropped for another solve.

    Args:
        weights: What to maximise.
        groups: Each arm's group.
        bits: The size of the costs that the solver takes.
        solve: Given some arms and their costs, marks those in a cheapest decision.
    """
    regrets = _group_tops(weights, groups)
    regrets -= weights
    return _least_regret(regrets, np.arange(len(weights)), bits, solve)


def _least_regret(
    regrets: Floats, arms: Ints, bits: int, solve: Callable[[Ints, Ints], Mask | None]
) -> Mask | None:
    span = float(regrets.max())
    chosen = solve(arms, np.ldexp(regrets, bits - math.frexp(span)[1]).astype(np.int64))
    if chosen is None:
        return None
    total = sum(regrets[chosen].tolist())
    if 0 < total < span / _OUTLIER_RATIO:
        near = regrets <= 2 * total
        finer = _least_regret(regrets[near], arms[near], bits, solve)
        if finer is not None:
            chosen[near] = finer
    return chosen


def _group_tops(weights: Floats, groups: Ints) -> Floats:
    tops = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(tops, groups, weights)
    return tops.take(groups)
