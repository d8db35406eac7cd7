"""Searches for two decisions at once: by CP-SAT if the space has a model, else nearest first."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cpe.analysis.exchange.neighbours import nearest, nearest_first
from cpe.core.arrays import Mask
from cpe.sat import new_model, solve
from cpe.spaces.oracle import Oracle


def swappable_part(oracle: Oracle, first: Mask, second: Mask) -> Mask:
    """Return arms that two decisions can swap: all on which they differ only if no fewer do.

    What remains of a swappable part is swappable too, so one within half the distance exists.
    """
    part = oracle.split(first, second)
    if part is not None:
        return part
    differs: Mask = first != second
    cell, half = (first & second, ~(first | second)), int(differs.sum()) // 2
    if oracle.provides("formulate"):

        def between(model: Any, chosen: list[Any]) -> None:
            moved = [1 - chosen[at] if first[at] else chosen[at] for at in np.flatnonzero(differs)]
            model.add_linear_constraint(sum(moved), 1, half)

        found = _by_model(oracle, cell, differs, between)
    else:
        around = nearest_first(oracle, first, *cell, reach=half)
        others = (mask for mask in around if (mask != first).any())
        found = _by_trial(oracle, others, differs)
    return differs if found is None else found ^ first


def is_difference(oracle: Oracle, add: Mask, remove: Mask) -> bool:
    """Whether (add, remove) is (V∖U, U∖V) for some decisions U and V."""
    target = nearest(oracle, add, add, remove)
    if target is None:
        return False
    if oracle.contains(target ^ (add | remove)):
        return True
    if oracle.provides("formulate"):
        return _by_model(oracle, (remove, add), add | remove) is not None
    sources = nearest_first(oracle, target, remove, add, reach=oracle.size)
    return _by_trial(oracle, sources, add | remove) is not None


def _by_trial(oracle: Oracle, candidates: Iterable[Mask], flips: Mask) -> Mask | None:
    """Return the first candidate that is still a decision once `flips` change sides."""
    return next((mask for mask in candidates if oracle.contains(mask ^ flips)), None)


def _by_model(
    oracle: Oracle,
    cell: tuple[Mask, Mask],
    flips: Mask,
    constrain: Callable[[Any, list[Any]], None] | None = None,
) -> Mask | None:
    """Return a decision of the cell that is still a decision once `flips` change sides."""
    model, (include, exclude) = new_model(), cell
    chosen, twin = oracle.formulate(model), oracle.formulate(model)
    for at, (own, other) in enumerate(zip(chosen, twin, strict=True)):
        model.add(other == (1 - own if flips[at] else own))
        if include[at] or exclude[at]:
            model.add(own == int(include[at]))
    if constrain:
        constrain(model, chosen)
    status, solver = solve(model)
    return None if status == "INFEASIBLE" else np.array(list(map(solver.boolean_value, chosen)))
