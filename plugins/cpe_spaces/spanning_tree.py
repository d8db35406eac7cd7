"""The spanning trees of a graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.common.arguments import check_flag
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges, neighbour_lists, parse_graph
from cpe_spaces.common.precision import ranks

_FEW_NODES = 250  # up to here, plain loops are used in place of whole-array steps
_FEW_STEPS = 1_500  # the same for the climbs from all spare edges


class SpanningTrees(BuiltInSpace, cpe.Matroid, same_decisions=True):
    """Every set of edges that connects all the nodes with no cycle: a graphic matroid.

    Args:
        edges: Pairs `(u, v)`, triples `(u, v, key)` for parallel links, or an undirected
            NetworkX graph. A self-loop is in no tree, and a bridge in all.
        nodes: The nodes to connect. By default those of the edges.
        forest: Whether a graph in several parts is allowed. A decision then spans each part.
        backend: `"auto"` uses Kruskal's or Borůvka's algorithm; `"ortools"` uses CP-SAT.

    Examples:
        >>> space = SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")])
        >>> space.arms.pick(space.argmax([0, -2, -3]))
        [('a', 'b'), ('b', 'c')]
    """

    _name = "spanning_tree"
    drawn_as = "graph"

    def __init__(
        self,
        edges: Any,
        nodes: Iterable[Any] | None = None,
        *,
        forest: bool = False,
        backend: str = "auto",
    ) -> None:
        graph = parse_graph(edges, nodes)
        super().__init__(graph.edges, backend)
        self.nodes, self.forest = graph.nodes, check_flag(forest, "forest")
        if graph.directed:
            raise cpe.InputError(
                "a spanning tree ignores direction, but the graph is directed; "
                "pass graph.to_undirected(), or use the space 'arborescence'"
            )
        if not self.nodes:
            raise cpe.InputError("edges is empty; give at least one, as in [('a', 'b')]")
        self._size, self._tails, self._heads = len(self.nodes), graph.tails, graph.heads
        if len(self._forest(np.arange(len(self.arms)))) < self._size - 1:
            self._join(components(self._size, graph.tails, graph.heads))

    def feasible(self, mask: Mask) -> bool:
        """Whether `mask` has no cycle."""
        edges = np.flatnonzero(mask)
        return len(self._forest(edges)) == len(edges)

    def split(self, first: Mask, second: Mask) -> Mask:
        """Cut the first tree at an edge, and take an edge across the cut from its other cycle."""
        edge = int(np.argmax(first & ~second))
        rest = first ^ self._mask_at(edge)
        side = components(self._size, self._tails[rest], self._heads[rest])
        others = second.nonzero()[0]
        weights = np.zeros(len(self.arms))
        tree, spare = self._ends(others, weights), self._ends(np.array([edge]), weights)
        offers, _ = _exchanges(self._size, tree, spare)
        crosses = side[self._tails[others]] != side[self._heads[others]]
        return self._mask_at([edge, others[np.argmax(crosses & np.isfinite(offers))]])

    def code_length(self, mask: Mask) -> float:
        """Count the ways to give each node but a root one of its edges, to its parent."""
        degrees = np.sort(np.bincount(np.append(self._tails, self._heads), minlength=1))
        return float(np.log(np.maximum(degrees[:-1], 1)).sum())

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Point the chosen edges away from node 0: every other node has one parent, above it."""
        last = self._size - 1
        depths = [model.new_int_var(min(node, 1), node and last, "") for node in range(last + 1)]
        entering: list[list[Any]] = [[] for _ in depths]
        ends = zip(self._tails.tolist(), self._heads.tolist(), strict=True)
        for arm, (tail, head) in zip(self.arms, ends, strict=True):
            ways = []
            for parent, child in ((tail, head), (head, tail)):
                if child not in (0, parent):
                    ways.append(model.new_bool_var(""))
                    model.add(depths[child] > depths[parent]).only_enforce_if(ways[-1])
                    entering[child].append(ways[-1])
            model.add_exactly_one([~chosen[arm], *ways])
        for ways in entering[1:]:
            model.add_exactly_one(ways)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the edges, as in `a – b, b – c`."""
        return describe_edges(self.arms.pick(self.arms.mask(decision)), "–")

    def _arguments(self) -> dict[str, Any]:
        forest = {"forest": True} if self.forest else {}
        return {"edges": list(self.arms), "nodes": list(self.nodes), **forest}

    def _contains(self, mask: Mask) -> bool:
        return bool(np.count_nonzero(mask) == self._size - 1) and self.feasible(mask)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        free, included = (include == exclude).nonzero()[0], include.nonzero()[0]
        order = np.concatenate([included, free[weights[free].argsort()[::-1]]])
        tree = self._forest(order)
        if len(tree) < self._size - 1 or np.count_nonzero(include[tree]) < len(included):
            return None
        return self._mask_at(tree)

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        best = self._best(weights, include, exclude)
        if best is None:
            return None
        tree, spare = best.nonzero()[0], (best == exclude).nonzero()[0]
        held = np.where(include, np.inf, weights)
        offers, weakest = _exchanges(self._size, self._ends(tree, held), self._ends(spare, weights))
        costs = np.full(len(weights), np.inf)
        costs[tree] = held[tree] - offers
        costs[spare] = weakest - weights[spare]
        return costs

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return super()._best_by_ortools(-ranks(weights).astype(float))

    def _join(self, part: Ints) -> None:
        """Make one node of every part the same node 0. That closes no cycle."""
        if not self.forest:
            main = part == np.bincount(part).argmax()
            raise cpe.InputError(
                f"there is no spanning tree: no edge leads from {self.nodes.pick(main)[0]!r} to "
                f"{cpe.name_some(self.nodes.pick(~main))}; add edges, drop those nodes, or pass "
                "forest=True to span each part"
            )
        kept = np.ones(self._size, bool)
        kept[np.unique(part, return_index=True)[1]] = False
        numbers = kept.cumsum() * kept
        self._size = int(kept.sum()) + 1
        self._tails, self._heads = numbers[self._tails], numbers[self._heads]

    def _forest(self, order: Ints) -> Ints:
        return order[greedy_forest(self._size, self._tails[order], self._heads[order])]

    def _ends(self, edges: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
        return self._tails[edges], self._heads[edges], weights[edges]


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


def _exchanges(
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
