"""The spanning trees of a graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.common.arguments import check_flag
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges, parse_graph
from cpe_spaces.common.precision import ranks
from cpe_spaces.spanning_tree.forests import exchanges, greedy_forest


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
        offers, _ = exchanges(self._size, tree, spare)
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
        offers, weakest = exchanges(self._size, self._ends(tree, held), self._ends(spare, weights))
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
