"""The spanning trees of a graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges, parse_graph
from cpe_spaces.common.precision import ranks
from cpe_spaces.spanning_tree.forests import exchanges, greedy_forest


class SpanningTrees(BuiltInSpace, cpe.Matroid):
    """Every set of edges that connects all the nodes with no cycle: a graphic matroid.

    Args:
        edges: Pairs `(u, v)`, triples `(u, v, key)` for parallel links, or an undirected
            NetworkX graph. A self-loop is in no tree, and a bridge in all.
        nodes: The nodes to connect. By default those of the edges.
        backend: `"auto"` uses Kruskal's or Borůvka's algorithm; `"ortools"` uses CP-SAT.

    Examples:
        >>> space = SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")])
        >>> space.arms.pick(space.argmax([0, -2, -3]))
        [('a', 'b'), ('b', 'c')]
    """

    _name = "spanning_tree"
    drawn_as = "graph"

    def __init__(
        self, edges: Any, nodes: Iterable[Any] | None = None, *, backend: str = "auto"
    ) -> None:
        graph = self._graph = parse_graph(edges, nodes)
        super().__init__(graph.edges, backend)
        self.nodes = graph.nodes
        if graph.directed:
            raise cpe.InputError(
                "a spanning tree ignores direction, but the graph is directed; "
                "pass graph.to_undirected()"
            )
        if not self.nodes:
            raise cpe.InputError("edges is empty; give at least one, as in [('a', 'b')]")
        if len(self._forest(np.arange(len(self.arms)))) < len(self.nodes) - 1:
            part = components(len(self.nodes), graph.tails, graph.heads)
            main = part == np.bincount(part).argmax()
            raise cpe.InputError(
                f"there is no spanning tree: no edge leads from {self.nodes.pick(main)[0]!r} to "
                f"{cpe.name_some(self.nodes.pick(~main))}; add edges or drop those nodes"
            )

    def feasible(self, mask: Mask) -> bool:
        """Whether `mask` has no cycle."""
        edges = np.flatnonzero(mask)
        return len(self._forest(edges)) == len(edges)

    def split(self, first: Mask, second: Mask) -> Mask:
        """Cut the first tree at an edge, and take an edge across the cut from its other cycle."""
        graph, edge = self._graph, int(np.argmax(first & ~second))
        rest = first ^ self._mask_at(edge)
        side = components(len(self.nodes), graph.tails[rest], graph.heads[rest])
        others = second.nonzero()[0]
        weights = np.zeros(len(self.arms))
        offers, _ = exchanges(
            len(self.nodes), self._ends(others, weights), self._ends(np.array([edge]), weights)
        )
        crosses = side[graph.tails[others]] != side[graph.heads[others]]
        return self._mask_at([edge, others[np.argmax(crosses & np.isfinite(offers))]])

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Point the chosen edges away from node 0: every other node has one parent, above it."""
        last = len(self.nodes) - 1
        depths = [model.new_int_var(min(node, 1), node and last, "") for node in range(last + 1)]
        entering: list[list[Any]] = [[] for _ in self.nodes]
        ends = zip(self._graph.tails.tolist(), self._graph.heads.tolist(), strict=True)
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
        return {"edges": list(self.arms), "nodes": list(self.nodes)}

    def _contains(self, mask: Mask) -> bool:
        return bool(np.count_nonzero(mask) == len(self.nodes) - 1) and self.feasible(mask)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        free, included = (include == exclude).nonzero()[0], include.nonzero()[0]
        order = np.concatenate([included, free[weights[free].argsort()[::-1]]])
        tree = self._forest(order)
        if len(tree) < len(self.nodes) - 1 or np.count_nonzero(include[tree]) < len(included):
            return None
        return self._mask_at(tree)

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        best = self._best(weights, include, exclude)
        if best is None:
            return None
        tree, spare = best.nonzero()[0], (best == exclude).nonzero()[0]
        held = np.where(include, np.inf, weights)
        offers, weakest = exchanges(
            len(self.nodes), self._ends(tree, held), self._ends(spare, weights)
        )
        costs = np.full(len(weights), np.inf)
        costs[tree] = held[tree] - offers
        costs[spare] = weakest - weights[spare]
        return costs

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        return super()._best_by_ortools(-ranks(weights).astype(float))

    def _forest(self, order: Ints) -> Ints:
        graph = self._graph
        return order[greedy_forest(len(self.nodes), graph.tails[order], graph.heads[order])]

    def _ends(self, edges: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
        return self._graph.tails[edges], self._graph.heads[edges], weights[edges]
