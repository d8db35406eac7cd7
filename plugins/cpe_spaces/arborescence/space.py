"""The trees that lead from a root to every node of a directed graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe_spaces.arborescence.edmonds import Contraction, contract
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import components, describe_edges, parse_graph

_BOUND_MARGIN = 2.0**-48  # added to a bound, as a part of the weights' summed sizes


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
    ) -> tuple[Ints, Floats, Contraction] | None:
        """Return the edges that a forcing leaves, their costs, and the contraction of those."""
        graph, taken = self._graph, self._entering(include)
        if taken.max() > 1 or (include > self._links).any():
            return None
        arcs = np.flatnonzero(include | (self._links & ~exclude & (taken[graph.heads] == 0)))
        costs = np.where(include[arcs], 0.0, -weights[arcs])
        found = contract(len(self.nodes), self._root, graph.tails[arcs], graph.heads[arcs], costs)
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
