"""Queries that follow from `argmax` alone. Each docstring gives the reason."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.deadlines import check_time

Argmax: TypeAlias = Callable[[Floats], Mask]
Forced: TypeAlias = Callable[[Floats, Mask, Mask], Mask | None]


def forcing(size: int, include: Mask | None, exclude: Mask | None) -> tuple[Mask, Mask]:
    """Return both masks, with None read as no arm."""
    nothing = np.zeros(size, bool)
    return (
        nothing if include is None else np.asarray(include, bool),
        nothing if exclude is None else np.asarray(exclude, bool),
    )


def respects(decision: Mask, include: Mask, exclude: Mask) -> bool:
    """Whether `decision` holds all of `include` and none of `exclude`."""
    return not ((decision & exclude).any() or (include > decision).any())


def argmax_forced(argmax: Argmax, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
    """Force arms by a weight that outweighs all the free arms together."""
    free = np.where(include | exclude, 0.0, weights)
    penalty = 2 * float(np.abs(free).sum()) or 1.0
    best = argmax(free + penalty * include - penalty * exclude)
    return best if respects(best, include, exclude) else None


def flip(reference: Mask, arm: int, include: Mask, exclude: Mask) -> tuple[Mask, Mask]:
    """Extend a forcing so that `arm` changes sides against `reference`."""
    include, exclude = include.copy(), exclude.copy()
    (exclude if reference[arm] else include)[arm] = True
    return include, exclude


def lead(weights: Floats, first: Mask, second: Mask) -> float:
    """By how much `first` beats `second`. Shared arms never enter the sum."""
    return float(weights[first & ~second].sum() - weights[second & ~first].sum())


def flip_costs(forced: Forced, weights: Floats, include: Mask, exclude: Mask) -> Floats:
    """Find each arm's flip cost by one forced call."""
    costs = np.full(len(weights), np.inf)
    best = forced(weights, include, exclude)
    if best is None:
        return costs
    for arm in np.flatnonzero(~(include | exclude)).tolist():
        check_time()
        rival = forced(weights, *flip(best, arm, include, exclude))
        if rival is not None:
            costs[arm] = max(lead(weights, best, rival), 0.0)
    return costs


def costly_flips(
    solve: Callable[[Floats], Mask | None],
    weights: Floats,
    best: Mask,
    levels: Floats,
    most_calls: int | None,
) -> tuple[Mask, list[Mask]]:
    """Tilt each arm toward flipping by its level, and drop those that flip until none does.

    If `best` is still a best decision then, any decision that flips a tilted arm has gained at
    least that arm's level and does not lead, so it trailed by that much.
    """
    tilts = np.where(best, -levels, levels)
    arms, rivals = levels > 0, list[Mask]()
    while arms.any() and len(rivals) != most_calls:
        tilted = np.where(arms, weights + tilts, weights)
        rival = solve(tilted)
        assert rival is not None, "`best` respects the forcing"
        if not (arms & (rival != best)).any() or lead(tilted, rival, best) <= 0:
            return arms, rivals
        rivals.append(rival)
        arms &= rival == best
    return np.zeros_like(arms), rivals


def value_bounds(weights: Floats, best: Mask | None, costs: Floats) -> tuple[Floats, Floats]:
    """Turn a best decision and its flip costs into the best values with and without each arm."""
    if best is None:
        return np.full(len(weights), -np.inf), np.full(len(weights), -np.inf)
    top = float(weights[best].sum())
    return np.where(best, top, top - costs), np.where(best, top - costs, top)


def varying(argmax: Argmax, size: int) -> Mask:
    """Find the arms on which decisions differ, by rewarding each flip not yet seen."""
    reference = argmax(np.zeros(size))
    toward_flips = np.where(reference, -1.0, 1.0)
    seen = np.zeros(size, bool)
    while (new := (argmax(toward_flips * ~seen) != reference) & ~seen).any():
        check_time()
        seen |= new
    return seen


def decisions(forced: Forced, size: int) -> Iterator[Mask]:
    """List every decision once, in two forced calls for each.

    A cell is a forcing with one known decision. The decision farthest from it is either
    itself, and the cell is done, or differs on an arm that splits the cell in two.
    """
    nothing = np.zeros(size, bool)
    first = forced(np.zeros(size), nothing, nothing)
    if first is None:
        return
    yield first
    cells = [(first, nothing, nothing)]
    while cells:
        check_time()
        known, include, exclude = cells.pop()
        other = forced(np.where(known, -1.0, 1.0), include, exclude)
        if other is not None and (other != known).any():
            yield other
            arm = int(np.argmax(other != known))
            cells.append((known, *flip(other, arm, include, exclude)))
            cells.append((other, *flip(known, arm, include, exclude)))
