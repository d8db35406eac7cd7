"""The edges that two paths can swap, and the search for the width of a network with cycles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cpe import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe_spaces.paths.network import Network

MAX_LISTED = 50_000
"""The most paths whose pairs are all compared."""

MAX_WORDS = 4_000_000
"""The most words of bits that are compared at once."""

MAX_STEPS = 200_000
"""The most steps of the search for a swap."""

_PATIENCE = 300
"""The sampling ends after this many pairs in a row that are no wider."""

_Bits: TypeAlias = NDArray[np.uint64]
"""Sets of edges as bits. The first axis runs over the words of one set."""


def bounds(
    network: Network, paths: Iterator[Mask], pick: Callable[[Floats], Mask], time_limit: float
) -> tuple[int, int]:
    """Return proven bounds on the width, which meet if all paths can be compared in time.

    Args:
        network: A pruned network.
        paths: All its paths.
        pick: Quickly gives a path with a large total; it need not be the best.
        time_limit: Seconds.
    """
    deadline = Deadline(time_limit)
    listing, comparing = deadline.share(1 / 4), deadline.share(9 / 10)
    low, high = 0, _most_apart(network)
    listed = []
    for path in islice(paths, MAX_LISTED + 1):
        listed.append(path)
        if listing.passed:
            break
    if len(listed) <= MAX_LISTED and next(paths, None) is None:
        low, high = _compare_all(np.array(listed), high, comparing)
    return _sample(network, pick, low, high, deadline), high


def _most_apart(network: Network) -> int:
    """Bound the distance of two paths: at each node they differ on an even number of edges."""
    free = ~network.unavoidable()
    degrees = np.bincount(np.r_[network.tails[free], network.heads[free]], minlength=network.nodes)
    most = np.full(network.nodes, 2)
    most[[network.source, network.target]] = 1
    return int(np.minimum(degrees // 2, most).sum())


def _compare_all(paths: Mask, high: int, deadline: Deadline) -> tuple[int, int]:
    """Go through the pairs from the farthest down, until none left is wider than the best."""
    padded = np.pad(paths, ((0, 0), (0, -paths.shape[1] % 64)))
    bits = np.packbits(padded, axis=1).view(np.uint64).T.copy()
    low, farthest = 0, np.zeros(len(paths), int)
    for at in range(len(paths)):
        farthest[at] = _sizes(bits ^ bits[:, at, None]).max()
        if deadline.passed:
            return low, high
    high = int(farthest.max())
    while low < high:
        far, found, count = bits[:, farthest >= high], [], 0
        for at in range(far.shape[1]):
            found.append(np.flatnonzero(_sizes(far ^ far[:, at, None]) == high))
            count += len(found[-1])
            if count * len(bits) > MAX_WORDS or deadline.passed:
                return low, high
        firsts = np.repeat(far, list(map(len, found)), axis=1)
        for families in _families(firsts, far[:, np.concatenate(found)]):
            if families.size * families.shape[2] > MAX_WORDS or deadline.passed:
                return low, high
            low = _width_needed(low, families)
        high = max(low, high - 1)
    return low, high


def _families(firsts: _Bits, seconds: _Bits) -> Iterator[_Bits]:
    """Group the pairs that are a swap apart: their unions and intersections agree.

    Yields:
        The first paths of some groups of equal size, by word, group and member.
    """
    keys = np.concatenate([firsts & seconds, firsts | seconds])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.r_[True, np.diff(keys[:, order]).any(axis=0)])
    sizes = np.diff(np.r_[starts, len(order)])
    for size in np.unique(sizes[sizes > 0]).tolist():
        members = order[starts[sizes == size, None] + np.arange(size)]
        batch = max(1, MAX_WORDS // (size**2 * len(firsts)))
        for at in range(0, len(members), batch):
            yield firsts[:, members[at : at + batch]]


def _width_needed(width: int, families: _Bits) -> int:
    """Raise `width` until swaps of that size move every edge on which each pair differs."""
    swaps = families[..., None] ^ families[..., None, :]
    sizes, differing = _sizes(swaps), np.bitwise_or.reduce(swaps, axis=-1)
    while (np.bitwise_or.reduce(swaps * (sizes <= width), axis=-1) != differing).any():
        width = int(sizes[sizes > width].min())
    return width


def _sizes(bits: _Bits) -> Ints:
    return np.asarray(np.bitwise_count(bits).sum(axis=0, dtype=np.int64))


def _sample(
    network: Network, pick: Callable[[Floats], Mask], low: int, high: int, deadline: Deadline
) -> int:
    """Raise `low` by splitting far pairs until they are independent, while that helps."""
    rng, idle = np.random.default_rng(0), 0
    while low < high and idle < _PATIENCE and not deadline.passed:
        first = pick(rng.normal(rng.uniform(-1, 1), 1, network.size))
        beside = np.zeros(network.nodes)
        beside[network.tails[first]] = beside[network.heads[first]] = rng.uniform(0, 4)
        away = rng.uniform(0.5, 1.5, network.size) - beside[network.tails] - beside[network.heads]
        second, idle = pick(away - 4 * first), idle + 1
        while (whole := first ^ second).sum() > low:
            part = split(network, first, second)
            if part is None or deadline.passed:
                break
            if (part == whole).all():
                low, idle = int(whole.sum()), 0
            second = first ^ max(part, whole ^ part, key=np.count_nonzero)
    return low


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

    def onward(node: int, taken: dict[int, int]) -> list[tuple[int, int]]:
        steps = [step for step in exits[node] if step[0] != taken[node]]
        steps = [step for step in steps if step[0] in shared] or steps
        return [step for step in steps if step[1] not in taken]

    for count, edges in enumerate(network.depth_first(onward)):
        if count >= MAX_STEPS + 2 * network.size:
            return None
        if edges and shared.issubset(edges):
            part = network.mask(edges) ^ first
            proper = part.any() and (part != whole).any()
            if proper and network.trace(np.flatnonzero(second ^ part).tolist()):
                return part
    return whole
