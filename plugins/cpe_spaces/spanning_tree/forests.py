"""The greedy spanning forest, and the cheapest exchanges in a spanning tree."""

from __future__ import annotations

import numpy as np

from cpe import Floats, Ints
from cpe_spaces.common.graphs import neighbour_lists

_FEW_NODES = 250  # up to here, plain loops are used in place of whole-array steps
_FEW_STEPS = 1_500  # the same for the climbs from all spare edges


def greedy_forest(size: int, tails: Ints, heads: Ints) -> Ints:
    """Go through the edges in order, and return the places of those that close no cycle."""
    if size <= _FEW_NODES:
        return np.array(_by_kruskal(size, tails, heads), np.int64)
    return _by_boruvka(size, tails, heads)


def _by_kruskal(size: int, tails: Ints, heads: Ints) -> list[int]:
    home = list(range(size))
    members = [[node] for node in home]
    kept: list[int] = []
    # A tree is often complete long before the last edge, so edges are converted in blocks.
    block = 2 * size + 64
    for start in range(0, len(tails), block):
        ends = tails[start : start + block].tolist(), heads[start : start + block].tolist()
        for at, tail, head in zip(range(start, start + block), *ends, strict=False):
            if home[tail] != home[head]:
                small, large = members[home[tail]], members[home[head]]
                if len(small) > len(large):
                    small, large = large, small
                root = large[0]
                for node in small:
                    home[node] = root
                large += small
                kept.append(at)
                if len(large) == size:
                    return kept
    return kept


def _by_boruvka(size: int, tails: Ints, heads: Ints) -> Ints:
    """Find the same forest in whole-array steps: every part takes its earliest edge out."""
    kept = np.zeros(len(tails), bool)
    home, parts = np.arange(size), size
    start, stop = 0, 2 * size
    # The early edges join most nodes, and then few of the later ones lead out of a part.
    while parts > 1 and start < len(tails):
        places = np.arange(start, min(stop, len(tails)))
        ones, others = home[tails[start:stop]], home[heads[start:stop]]
        while len(out := (ones != others).nonzero()[0]):
            places, ones, others = places[out], ones[out], others[out]
            taken, merged = _merge(parts, ones, others)
            kept[places[taken]] = True
            home, ones, others = merged[home], merged[ones], merged[others]
            parts = int(merged.max()) + 1
        start, stop = stop, 8 * stop
    return kept.nonzero()[0]


def _merge(parts: int, ones: Ints, others: Ints) -> tuple[Ints, Ints]:
    """Join each part along its first edge. Return those edges, and the parts' new numbers."""
    edges, own = np.arange(len(ones)), np.arange(parts)
    first = np.full(parts, len(edges))
    np.minimum.at(first, ones, edges)
    np.minimum.at(first, others, edges)
    joining = (first < len(edges)).nonzero()[0]
    taken = first[joining]
    parents = own.copy()
    parents[joining] = ones[taken] + others[taken] - joining
    # The only cycles are two parts that took the same edge. The lower one becomes a root.
    roots = (parents[parents] == own) & (own <= parents)
    parents[roots] = own[roots]
    while not roots[parents].all():
        parents = parents[parents]
    return taken, (roots.cumsum() - 1)[parents]


def _hang(size: int, tails: Ints, heads: Ints) -> tuple[Ints, Ints]:
    """Hang a spanning tree from node 0. Return each node's parent and depth."""
    if size > _FEW_NODES:
        return _hang_large(size, tails, heads)
    neighbours = neighbour_lists(size, tails, heads)
    parents, depths, reached = [0] * size, [0] * size, [0]
    for node in reached:
        for child in neighbours[node]:
            if child != parents[node]:
                parents[child], depths[child] = node, depths[node] + 1
                reached.append(child)
    return np.array(parents), np.array(depths)


def _hang_large(size: int, tails: Ints, heads: Ints) -> tuple[Ints, Ints]:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    ends = tails.astype(np.int32), heads.astype(np.int32)
    tree = csr_array((np.ones(len(tails)), ends), shape=(size, size))
    parents = np.maximum(breadth_first_order(tree, 0, directed=False)[1], 0).astype(np.int64)
    depths, ancestors = np.minimum(np.arange(size), 1), parents
    while ancestors.any():
        depths, ancestors = depths + depths[ancestors], ancestors[ancestors]
    return parents, depths


def exchanges(
    size: int, tree: tuple[Ints, Ints, Floats], spare: tuple[Ints, Ints, Floats]
) -> tuple[Floats, Floats]:
    """Pair each edge with its best partner. Edges come as tails, heads and weights.

    Returns:
        For each tree edge, the largest weight of a spare edge whose cycle holds it, or -inf.
        For each spare edge, the least weight of a tree edge on its cycle, or inf.
    """
    tails, heads, weights = tree
    parents, depths = _hang(size, tails, heads)
    children = np.where(depths[tails] > depths[heads], tails, heads)
    above = np.full(size, np.inf)
    above[children] = weights
    if len(spare[0]) * depths.max() <= _FEW_STEPS:
        offers, weakest = _by_walking(parents.tolist(), depths.tolist(), above.tolist(), spare)
    else:
        offers, weakest = _by_jumping(parents, depths, above, spare)
    return offers[children], weakest


def _by_walking(
    parents: list[int], depths: list[int], above: list[float], spare: tuple[Ints, Ints, Floats]
) -> tuple[Floats, Floats]:
    """Climb from both ends of each spare edge until they meet."""
    offers = [-np.inf] * len(parents)
    weakest = []
    for low, high, weight in zip(*(part.tolist() for part in spare), strict=True):
        least = np.inf
        while low != high:
            if depths[low] < depths[high]:
                low, high = high, low
            if above[low] < least:
                least = above[low]
            if offers[low] < weight:
                offers[low] = weight
            low = parents[low]
        weakest.append(least)
    return np.array(offers), np.array(weakest)


def _by_jumping(
    parents: Ints, depths: Ints, above: Floats, spare: tuple[Ints, Ints, Floats]
) -> tuple[Floats, Floats]:
    """Climb for all spare edges at once, in jumps of 2**level tree edges."""
    tails, heads, weights = spare
    levels = range(int(depths.max()).bit_length())
    jumps, least = [parents], [above]
    for _ in levels[1:]:
        least.append(np.minimum(least[-1], least[-1][jumps[-1]]))
        jumps.append(jumps[-1][jumps[-1]])
    offers = np.full((len(levels), len(parents)), -np.inf)
    weakest = np.full(len(weights), np.inf)

    def climb(level: int, moving: Ints, *sides: Ints) -> None:
        for side in sides:
            nodes = side[moving]
            weakest[moving] = np.minimum(weakest[moving], least[level][nodes])
            np.maximum.at(offers[level], nodes, weights[moving])
            side[moving] = jumps[level][nodes]

    gaps = depths[tails] - depths[heads]
    low, high = np.where(gaps > 0, tails, heads), np.where(gaps > 0, heads, tails)
    gaps = np.abs(gaps)
    for level in levels:
        climb(level, (gaps & (1 << level) > 0).nonzero()[0], low)
    for level in reversed(levels):
        climb(level, (jumps[level][low] != jumps[level][high]).nonzero()[0], low, high)
    climb(0, (low != high).nonzero()[0], low, high)
    for level in reversed(levels[:-1]):
        np.maximum(offers[level], offers[level + 1], out=offers[level])
        np.maximum.at(offers[level], jumps[level], offers[level + 1])
    return offers[0], weakest
