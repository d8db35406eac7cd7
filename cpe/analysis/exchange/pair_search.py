"""The decisions around and between given ones: nearest first, or by CP-SAT."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from cpe.core.arrays import Mask
from cpe.sat import new_model, solve
from cpe.spaces.derived import flip
from cpe.spaces.oracle import Oracle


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
        # The rest of the cell is split by the first arm that differs from the decision found.
        free = ~(include | exclude)
        for arm in np.r_[np.flatnonzero(free & found), np.flatnonzero(free & ~found)].tolist():
            push(*flip(found, arm, include, exclude))
            include, exclude = flip(~found, arm, include, exclude)


def nearest_others(
    oracle: Oracle, centre: Mask, reach: int, include: Mask, exclude: Mask
) -> Iterator[Mask]:
    """Yield the decisions of a cell that are 1 to `reach` arms from `centre`, nearest first."""

    def nearest(include: Mask, exclude: Mask) -> tuple[float, Mask] | None:
        found = oracle.argmax_forced(np.where(centre, 1.0, -1.0), include, exclude)
        if found is None or (distance := int((found != centre).sum())) > reach:
            return None
        return distance, found

    return (mask for mask in cheapest_first(nearest, include, exclude) if (mask != centre).any())


def swappable_part(oracle: Oracle, first: Mask, second: Mask) -> Mask:
    """Return arms that two decisions can swap: all on which they differ only if no fewer do.

    What remains of a swappable part is swappable too, so one within half the distance exists.
    """
    if (part := oracle.split(first, second)) is not None:
        return part
    differs: Mask = first != second
    half = int(differs.sum()) // 2
    found = _find_flippable(oracle, differs, first, half, first & second, ~(first | second))
    return differs if found is None else found ^ first


def is_difference(oracle: Oracle, add: Mask, remove: Mask) -> bool:
    """Whether (add, remove) is (V∖U, U∖V) for some decisions U and V."""
    target = oracle.argmax_forced(np.where(add, 1.0, -1.0), add, remove)
    if target is None:
        return False
    if oracle.contains(target ^ (add | remove)):
        return True
    return _find_flippable(oracle, add | remove, target, oracle.size, remove, add) is not None


def _find_flippable(
    oracle: Oracle, flips: Mask, centre: Mask, reach: int, include: Mask, exclude: Mask
) -> Mask | None:
    """Return one of the `nearest_others` that is still a decision once `flips` change sides."""
    if not oracle.provides("formulate"):
        others = nearest_others(oracle, centre, reach, include, exclude)
        return next((mask for mask in others if oracle.contains(mask ^ flips)), None)
    model, distance = new_model(), 0
    chosen, twin = oracle.formulate(model), oracle.formulate(model)
    for at, (own, other) in enumerate(zip(chosen, twin, strict=True)):
        model.add(other == (1 - own if flips[at] else own))
        distance += 1 - own if centre[at] else own
        if include[at] or exclude[at]:
            model.add(own == int(include[at]))
    model.add_linear_constraint(distance, 1, reach)
    status, solver = solve(model)
    return None if status == "INFEASIBLE" else np.array(list(map(solver.boolean_value, chosen)))
