"""The trees that lead from a root to every node of a directed graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe.deadlines import check_time
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges, parse_graph

_BOUND_MARGIN = 2.0**-48  # added to a bound, as a part of the weights' summed sizes

_BITS = 96  # of the largest cost, once it is a whole number
_STEPS_PER_CHECK = 4_096


class Arborescences(BuiltInSpace):
    """Every set of directed edges that gives exactly one route from the root to each node.

    Args:
        edges: Pairs `(u, v)` that lead from `u` to `v`, triples `(u, v, key)` for parallel
            links, or a directed graph. A self-loop or an edge into the root is in no decision.
        root: The node from which all are reached.
        nodes: The nodes to reach. By default those of the edges.
        backend: `"auto"` uses Edmonds' algorithm; `"ortools"` uses CP-SAT.

    Examples:
        >>> space = Arborescences([("r", "a"), ("r", "b"), ("a", "b"), ("b", "a")], root="r")
        >>> space.describe(space.arms.labels(space.argmax([-5, -4, -1, -3])))
        'r → a, a → b'
    """

    _name = "arborescence"
    drawn_as = "digraph"
    node_arguments = ("root",)

    def __init__(
        self, edges: Any, root: Any, nodes: Iterable[Any] | None = None, *, backend: str = "auto"
    ) -> None:
        if hasattr(edges, "is_directed") and not edges.is_directed():
            raise cpe.InputError(
                "an arborescence follows direction, but the graph is undirected; "
                "pass graph.to_directed(), or use the space 'spanning_tree'"
            )
        graph = self._graph = parse_graph(edges, nodes, directed=True)
        super().__init__(graph.edges, backend)
        self._root = graph.number(root, "root")
        self.nodes, self.root = graph.nodes, graph.nodes[self._root]
        self._links = (graph.tails != graph.heads) & (graph.heads != self._root)
        self._refuse_unreached()

    def provides(self, shortcut: str) -> bool:
        """As for any space, but exact flip costs take one solve for each arm."""
        return shortcut != "flip_costs" and super().provides(shortcut)

    def value_bounds(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Bound each edge by its reduced cost in the dual solution of Edmonds' algorithm."""
        inside, outside = np.full((2, len(self.arms)), -np.inf)
        query = self._query(weights, include, exclude)
        if query is None or (solved := self._solve(*query)) is None:
            return inside, outside
        arcs, costs, contraction = solved
        tails, heads = self._graph.tails[arcs], self._graph.heads[arcs]
        tree = contraction.arcs(heads)
        reduced = costs - contraction.paid(tails, heads)
        reduced[tree] = np.inf
        runner_up = np.full(len(self.nodes), np.inf)
        np.minimum.at(runner_up, heads, reduced)
        reduced[tree] = 0
        gains = query[0][arcs]
        top = gains[tree].sum() + _BOUND_MARGIN * np.abs(gains).sum()
        inside[arcs], outside[:] = top - reduced, top
        outside[arcs[tree]] -= runner_up[heads[tree]]
        return inside, outside

    def varying(self) -> Mask:
        """Return the edges that some route can end with, unless a node has only one of them."""
        import rustworkx

        graph = self._graph
        dominators = rustworkx.immediate_dominators(self._digraph(self._ends()), self._root)
        tree = self._digraph((up, node) for node, up in dominators.items() if up != node)
        # In depth-first order, the nodes that one dominates follow it in one run.
        starts, sizes = np.zeros(len(self.nodes), np.int64), [1] * len(self.nodes)
        steps = list(rustworkx.dfs_edges(tree, self._root))
        starts[[node for _, node in steps]] = np.arange(1, len(steps) + 1)
        for up, node in reversed(steps):
            sizes[up] += sizes[node]
        behind = starts[graph.tails] - starts[graph.heads]
        usable = (behind < 0) | (behind >= np.array(sizes)[graph.heads])
        return usable & (self._entering(usable)[graph.heads] > 1)

    def width(self) -> int | None:
        """Return 2(n − 1) for a complete graph on n > 2 nodes: a path and its reverse."""
        size, graph = len(self.nodes), self._graph
        pairs = np.unique((graph.tails * size + graph.heads)[self._links])
        return 2 * (size - 1) if size > 2 and len(pairs) == (size - 1) ** 2 else None

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Give every node but the root one parent, above it."""
        depths = [model.new_int_var(0, len(self.nodes) - 1, "") for _ in self.nodes]
        entering: dict[int, list[Any]] = {}
        for arm, link, (tail, head) in zip(self.arms, self._links, self._ends(), strict=True):
            if link:
                model.add(depths[head] > depths[tail]).only_enforce_if(chosen[arm])
                entering.setdefault(head, []).append(chosen[arm])
            else:
                model.add(chosen[arm] == 0)
        for ways in entering.values():
            model.add_exactly_one(ways)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the edges, as in `r → a, a → b`."""
        return describe_edges(self.arms.pick(self.arms.mask(decision)), "→")

    def _arguments(self) -> dict[str, Any]:
        return {"edges": list(self.arms), "root": self.root, "nodes": list(self.nodes)}

    def _contains(self, mask: Mask) -> bool:
        graph, size = self._graph, len(self.nodes)
        if not np.array_equal(self._entering(mask), np.arange(size) != self._root):
            return False
        return not components(size, graph.tails[mask], graph.heads[mask]).any()

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        if (solved := self._solve(weights, include, exclude)) is None:
            return None
        arcs, _, contraction = solved
        return self._mask_at(arcs[contraction.arcs(self._graph.heads[arcs])])

    def _solve(
        self, weights: Floats, include: Mask, exclude: Mask
    ) -> tuple[Ints, Floats, _Contraction] | None:
        """Return the edges that a forcing leaves, their costs, and the contraction of those."""
        graph, taken = self._graph, self._entering(include)
        if taken.max() > 1 or (include > self._links).any():
            return None
        arcs = np.flatnonzero(include | (self._links & ~exclude & (taken[graph.heads] == 0)))
        costs = np.where(include[arcs], 0.0, -weights[arcs])
        found = _contract(len(self.nodes), self._root, graph.tails[arcs], graph.heads[arcs], costs)
        return None if found is None else (arcs, costs, found)

    def _entering(self, mask: Mask) -> Ints:
        return np.bincount(self._graph.heads[mask], minlength=len(self.nodes))

    def _ends(self) -> Iterable[tuple[int, int]]:
        return zip(self._graph.tails.tolist(), self._graph.heads.tolist(), strict=True)

    def _digraph(self, arcs: Iterable[tuple[int, int]]) -> Any:
        import rustworkx

        digraph: Any = rustworkx.PyDiGraph()
        digraph.add_nodes_from(range(len(self.nodes)))
        digraph.add_edges_from_no_data(list(arcs))
        return digraph

    def _refuse_unreached(self) -> None:
        import rustworkx

        reached = rustworkx.descendants(self._digraph(self._ends()), self._root)
        unreached = np.ones(len(self.nodes), bool)
        unreached[[self._root, *reached]] = False
        if unreached.any():
            raise cpe.InputError(
                f"there is no arborescence: no route leads from the root {self.root!r} to "
                f"{cpe.name_some(self.nodes.pick(unreached))}; choose another root, add edges, "
                "or use the space 'spanning_tree' if the edges work both ways"
            )


@dataclass(frozen=True, eq=False)
class _Contraction:
    """The nested groups of nodes that Edmonds' algorithm merged. The first groups are the nodes.

    Attributes:
        above: The group that each one was merged into, or -1.
        entering: The cheapest arc into each group, or -1 for the root.
        duals: What that arc cost, beyond what the groups within had paid, times 2**shift.
        shift: The scale of the duals.
    """

    above: list[int]
    entering: list[int]
    duals: list[int]
    shift: int

    def arcs(self, heads: Ints) -> list[int]:
        """Return the arcs of a cheapest arborescence: an arc into a cycle displaces one of it."""
        displaced, arcs = [False] * len(self.above), []
        for group in reversed(range(len(self.above))):
            if (arc := self.entering[group]) >= 0 and not displaced[group]:
                arcs.append(arc)
                inner = int(heads[arc])
                while inner != group:
                    displaced[inner], inner = True, self.above[inner]
        return arcs

    def paid(self, tails: Ints, heads: Ints) -> Floats:
        """Return the sum of the duals of the groups that each arc enters."""
        top = len(self.above)
        totals, depths = [0] * (top + 1), [0] * (top + 1)
        for group in reversed(range(top)):
            above = self.above[group]
            totals[group], depths[group] = totals[above] + self.duals[group], depths[above] + 1
        sums = np.ldexp(np.array(totals, float), -self.shift)
        shared = _common_ancestors(np.array([*self.above, -1]), np.array(depths), tails, heads)
        return np.asarray(sums[heads] - sums[shared])


def _contract(size: int, root: int, tails: Ints, heads: Ints, costs: Floats) -> _Contraction | None:
    """Run Edmonds' algorithm in whole numbers, or return None if a node is out of reach.

    It gives each group of nodes its cheapest entering arc, and merges every cycle into one group.
    """
    shift = _BITS - math.frexp(np.abs(costs).max(initial=0.0))[1]
    count, origins = len(costs), tails.tolist()
    # A heap entry is one integer, cost * count + arc, less its group's offset.
    heaps: list[list[int]] = [[] for _ in range(size)]
    scaled = np.ldexp(costs, shift).tolist()
    for arc, (head, cost) in enumerate(zip(heads.tolist(), scaled, strict=True)):
        heaps[head].append(int(cost) * count + arc)
    for heap in heaps:
        heapify(heap)
    offsets, duals, above, entering = [0] * size, [0] * size, [-1] * size, [-1] * size
    home, walks = list(range(size)), [-1] * size
    walks[root] = size

    def find(group: int) -> int:
        while home[group] != group:
            home[group] = home[home[group]]
            group = home[group]
        return group

    def merge(cycle: list[int]) -> int:
        merged, largest = len(home), max(cycle, key=lambda group: len(heaps[group]))
        for group in cycle:
            above[group] = home[group] = merged
            if group != largest:
                for entry in heaps[group]:
                    heappush(heaps[largest], entry + offsets[group] - offsets[largest])
                heaps[group] = []
        heaps.append(heaps[largest])
        offsets.append(offsets[largest])
        home.append(merged)
        for column in (duals, above, entering, walks):
            column.append(-1)
        return merged

    steps = 0
    for start in range(size):
        group, walk = find(start), []
        while walks[group] < 0:
            if not (steps := (steps + 1) % _STEPS_PER_CHECK):
                check_time()
            origin = group
            while origin == group:
                if not heaps[group]:
                    return None
                cheapest = heappop(heaps[group]) + offsets[group]
                duals[group], entering[group] = divmod(cheapest, count)
                origin = find(origins[entering[group]])
            offsets[group] -= duals[group] * count
            walks[group] = start
            walk.append(group)
            group = origin
            if walks[origin] == start:
                cycle = [walk.pop()]
                while cycle[-1] != origin:
                    cycle.append(walk.pop())
                group = merge(cycle)
    return _Contraction(above, entering, duals, shift)


def _common_ancestors(parents: Ints, depths: Ints, ones: Ints, others: Ints) -> Ints:
    """Climb from both nodes of each pair, in jumps of 2**level, to where they meet."""
    jumps = [parents]
    for _ in range(int(depths.max()).bit_length()):
        jumps.append(jumps[-1][jumps[-1]])
    gaps = depths[ones] - depths[others]
    low, high = np.where(gaps > 0, ones, others), np.where(gaps > 0, others, ones)
    for level, jump in enumerate(jumps):
        low = np.where(np.abs(gaps) >> level & 1, jump[low], low)
    for jump in reversed(jumps):
        apart = jump[low] != jump[high]
        low, high = np.where(apart, jump[low], low), np.where(apart, jump[high], high)
    return np.where(low == high, low, parents[low])
