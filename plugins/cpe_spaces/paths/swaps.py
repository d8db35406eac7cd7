"""The edges that two paths can swap."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cpe import Mask
from cpe_spaces.paths.network import Network

MAX_STEPS = 200_000


def split(network: Network, first: Mask, second: Mask) -> Mask | None:
    """Return a swap that is all of `first ^ second` only if it must be, or None if unsure.

    It walks the paths within the two that hold all their shared edges, those most like
    `first` first, until the remainder is a path too.
    """
    whole = first ^ second
    shared = set(np.flatnonzero(first & second).tolist())
    exits: dict[int, list[tuple[int, int]]] = {}
    for edge in [*np.flatnonzero(first).tolist(), *np.flatnonzero(second & ~first).tolist()]:
        tail, head = network.ends[edge]
        exits.setdefault(tail, []).append((edge, head))
        if not network.directed:
            exits.setdefault(head, []).append((edge, tail))
    taken = {network.source: -1}

    def onward(node: int) -> Iterator[tuple[int, int]]:
        steps = [step for step in exits[node] if step[0] != taken[node]]
        steps = [step for step in steps if step[0] in shared] or steps
        return iter([step for step in steps if step[1] not in taken])

    stack = [onward(network.source)]
    for _ in range(MAX_STEPS + 2 * network.size):
        step = next(stack[-1], None)
        if step is None:
            stack.pop()
            taken.popitem()
            if not stack:
                return whole
        elif step[1] != network.target:
            taken[step[1]] = step[0]
            stack.append(onward(step[1]))
        elif shared.issubset(edges := [*taken.values(), step[0]][1:]):
            part = network.mask(edges) ^ first
            proper = part.any() and (part != whole).any()
            if proper and network.trace(np.flatnonzero(second ^ part).tolist()):
                return part
    return None
