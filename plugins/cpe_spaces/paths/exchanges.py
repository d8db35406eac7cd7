"""The edges that two paths can swap, and the search for the width of a network with cycles."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from cpe import Floats, Mask, TooLargeError
from cpe_spaces.paths.network import Network

MAX_STEPS = 200_000
MAX_LISTED = 50_000
_PATIENCE = 300


def swaps(network: Network, first: Mask, second: Mask) -> Iterator[Mask]:
    """Yield every non-empty part of `first ^ second` whose swap leaves two paths.

    It walks the paths within the two that hold all their shared edges, those most like
    `first` first, and keeps each whose remainder is a path too.

    Raises:
        TooLargeError: The walk took too many steps.
    """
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
                return
        elif step[1] != network.target:
            taken[step[1]] = step[0]
            stack.append(onward(step[1]))
        elif shared.issubset(edges := [*taken.values(), step[0]][1:]):
            part = network.mask(edges) ^ first
            if part.any() and network.trace(np.flatnonzero(second ^ part).tolist()):
                yield part
    raise TooLargeError("the two paths cross too often to try every swap")


def split(network: Network, first: Mask, second: Mask) -> Mask | None:
    """Return a swap that is all of `first ^ second` only if it must be, or None if unsure."""
    whole = first ^ second
    try:
        return next(
            (part for part in swaps(network, first, second) if (part != whole).any()), whole
        )
    except TooLargeError:
        return None


def width_bounds(
    network: Network, paths: Iterator[Mask], pick: Callable[[Floats], Mask], time_limit: float
) -> tuple[int, int]:
    """Return proven bounds on the width, which meet if all paths can be compared in time.

    Args:
        network: A pruned network.
        paths: All its paths.
        pick: Quickly gives a path with a large total; it need not be the best.
        time_limit: Seconds.
    """
    started = time.monotonic()
    low, high = 0, _most_apart(network)
    listed = []
    for path in islice(paths, MAX_LISTED + 1):
        listed.append(path)
        if time.monotonic() > started + time_limit / 4:
            break
    if len(listed) <= MAX_LISTED and next(paths, None) is None:
        low, high = _compare_all(network, np.array(listed), high, started + time_limit * 0.75)
    return _sample(network, pick, low, high, started + time_limit), high


def _most_apart(network: Network) -> int:
    """Bound the distance of two paths: at each node they differ on an even number of edges."""
    free = ~network.unavoidable()
    degrees = np.bincount(np.r_[network.tails[free], network.heads[free]], minlength=network.nodes)
    most = np.full(network.nodes, 2)
    most[[network.source, network.target]] = 1
    return int(np.minimum(degrees // 2, most).sum())


def _compare_all(network: Network, paths: Mask, high: int, deadline: float) -> tuple[int, int]:
    """Go through the pairs from the farthest down, until none left is wider than the best."""
    words = np.packbits(np.pad(paths, ((0, 0), (0, -network.size % 64))), axis=1).view(np.uint64)
    columns = np.ascontiguousarray(words.T)

    def distances(at: int) -> np.ndarray[tuple[int], np.dtype[np.int32]]:
        counts = np.bitwise_count(columns[:, at:] ^ columns[:, at, None])
        return np.asarray(counts.sum(axis=0, dtype=np.int32))

    low, farthest = 0, np.zeros(len(paths), int)
    for at in range(len(paths)):
        farthest[at] = distances(at).max()
        if time.monotonic() > deadline:
            return low, high
    for distance in range(int(farthest.max()), 0, -1):
        for at in np.flatnonzero(farthest >= distance).tolist():
            for other in paths[at:][distances(at) == distance]:
                try:
                    low = max(low, _pair_width(network, paths[at], other))
                except TooLargeError:
                    return low, distance
                if low == distance or time.monotonic() > deadline:
                    return low, distance
            if time.monotonic() > deadline:
                return low, distance
        if low >= distance - 1:
            break
    return low, low


def _pair_width(network: Network, first: Mask, second: Mask) -> int:
    """Return the largest, over the differing edges, of the smallest swap that moves the edge."""
    parts = np.array(list(swaps(network, first, second)))[:, first ^ second]
    return int(np.where(parts, parts.sum(axis=1)[:, None], network.size).min(axis=0).max())


def _sample(
    network: Network, pick: Callable[[Floats], Mask], low: int, high: int, deadline: float
) -> int:
    """Raise `low` by splitting far pairs until they are independent, while that helps."""
    rng, idle = np.random.default_rng(0), 0
    while low < high and idle < _PATIENCE and time.monotonic() < deadline:
        first = pick(rng.normal(rng.uniform(-1, 1), 1, network.size))
        beside = np.zeros(network.nodes)
        beside[network.tails[first]] = beside[network.heads[first]] = rng.uniform(0, 4)
        away = rng.uniform(0.5, 1.5, network.size) - beside[network.tails] - beside[network.heads]
        second, idle = pick(away - 4 * first), idle + 1
        while (whole := first ^ second).sum() > low:
            part = split(network, first, second)
            if part is None or time.monotonic() > deadline:
                break
            if (part == whole).all():
                low, idle = int(whole.sum()), 0
            second = first ^ max(part, whole ^ part, key=np.count_nonzero)
    return low
