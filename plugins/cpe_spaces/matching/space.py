"""The matchings of any graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import cpe
from cpe import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe_spaces.common.alternation import alternation_bounds, long_path
from cpe_spaces.common.arguments import check_flag
from cpe_spaces.common.base import BuiltInSpace
from cpe_spaces.common.graphs import NumberedGraph, components, describe_edges, parse_graph
from cpe_spaces.common.precision import without_offset
from cpe_spaces.common.transport import Placement, Transport
from cpe_spaces.matching.blossom import Edges, best_matching

_SEARCH_SHARE = 0.6  # of the time for the width, to seek a long path before CP-SAT starts


class Matching(BuiltInSpace):
    """Every set of edges that share no node, the empty one included.

    Args:
        edges: Pairs `(u, v)`, triples `(u, v, key)` for parallel links, or a NetworkX graph.
            Direction plays no part, and a self-loop is in no matching.
        perfect: Whether every node must be matched.
        largest: Whether only the matchings with as many edges as possible count.
        backend: A bipartite graph uses OR-Tools' assignment or flow solver. For any other,
            `"auto"` uses the blossom algorithm, and `"ortools"` uses CP-SAT.

    Examples:
        >>> chain = [("a", "b"), ("b", "c"), ("c", "d")]
        >>> Matching(chain).argmax([1, 5, 1]).tolist()
        [False, True, False]
        >>> Matching(chain, perfect=True).argmax([1, 5, 1]).tolist()
        [True, False, True]
    """

    _name = "matching"
    drawn_as = "graph"

    def __init__(
        self, edges: Any, perfect: bool = False, *, largest: bool = False, backend: str = "auto"
    ) -> None:
        graph = parse_graph(edges)
        if graph.directed:
            graph = parse_graph(graph.edges, graph.nodes)
        super().__init__(graph.edges, backend)
        if not self.arms:
            raise cpe.InputError("edges is empty; give at least one, as in [('a', 'b')]")
        self.perfect = check_flag(perfect, "perfect")
        self.largest = check_flag(largest, "largest")
        self.nodes = graph.nodes
        self._graph = graph
        self._links = graph.tails != graph.heads
        ends = np.sort([graph.tails, graph.heads], axis=0)
        self._pairs = ends[0] * len(self.nodes) + ends[1]
        self._linked_pairs = len(np.unique(self._pairs[self._links]))
        self._full = self.perfect or self.largest
        self._bipartite = _as_placement(graph, self._full)
        self._least_edges = int(np.count_nonzero(self._a_largest())) if self._full else 0
        if self.perfect and 2 * self._least_edges < len(self.nodes):
            raise self._unmatchable()

    def provides(self, shortcut: str) -> bool:
        """As for any space, but only a bipartite graph has all its flip costs at once."""
        if shortcut == "flip_costs" and self._bipartite is None:
            return False
        return super().provides(shortcut)

    def varying(self) -> Mask:
        """Return the edges that are in some matchings but not in all."""
        if not self._full:
            return np.array(self._links)
        return super().varying() if self._bipartite is None else self._bipartite.varying()

    def decisions(self) -> Iterator[Mask]:
        """Yield every matching once, lazily."""
        return super().decisions() if self._full else self._all_matchings()

    def width(self) -> int | None:
        """Return the width of a complete or complete bipartite graph, or None for another."""
        size = len(self.nodes)
        if self._linked_pairs == 1:
            return 2 if self._links.sum() > 1 else int(not self._full)
        if self._linked_pairs == size * (size - 1) // 2:
            return size - size % 2
        if self._bipartite is not None:
            rows = self._bipartite.problem.height
            if self._linked_pairs == rows * (size - rows):
                return 2 * min(rows, size - rows)
        return None

    def width_bounds(self, time_limit: float) -> tuple[int, int]:
        """Bound the longest alternating path or cycle, by search and by CP-SAT."""
        if (width := self.width()) is not None:
            return width, width
        deadline, varying = Deadline(time_limit), self.varying()
        if not varying.any():
            return 0, 0
        tails, heads = self._graph.tails, self._graph.heads
        part = components(len(self.nodes), tails[varying], heads[varying])
        # A path has one edge fewer than its nodes, and an alternating cycle is even.
        nodes = np.bincount(part)
        edges = np.bincount(part[tails[varying]], minlength=len(nodes))
        high = int(np.minimum(nodes - nodes % 2, edges).max())
        low, main = 0, varying & (part[tails] == nodes.argmax())
        if not self._full:  # every path is then an alternating one
            search = deadline.share(_SEARCH_SHARE)
            low = long_path(len(part), tails[main], heads[main], int(nodes.max()) - 1, search)
        return alternation_bounds(self, tails, heads, (low, high), deadline, sided=False)

    def split(self, first: Mask, second: Mask) -> Mask:
        """Return one connected part of the difference: an alternating path or cycle."""
        differs, tails = first ^ second, self._graph.tails
        part = components(len(self.nodes), tails[differs], self._graph.heads[differs])[tails]
        return np.asarray(differs & (part == part[differs.argmax()]))

    def formulate(self, model: Any, chosen: Mapping[Any, Any]) -> None:
        """Allow one edge at each node, and require the number of edges if it is fixed."""
        limit = model.add_exactly_one if self.perfect else model.add_at_most_one
        for edges in self._graph.incident():
            limit([chosen[self.arms[edge]] for edge in edges if self._links[edge]])
        for loop in self.arms.pick(~self._links):
            model.add(chosen[loop] == 0)
        if self.largest:
            model.add(sum(chosen[arm] for arm in self.arms) == self._least_edges)

    def describe(self, decision: Iterable[Any]) -> str:
        """Return the edges, as in `a – b, c – d`."""
        return describe_edges(self.arms.pick(self.arms.mask(decision)), "–")

    def _arguments(self) -> dict[str, Any]:
        largest = {"largest": True} if self.largest else {}
        return {"edges": list(self.arms), "perfect": self.perfect, **largest}

    def _uses_ortools(self) -> bool:
        return self._bipartite is not None or super()._uses_ortools()

    def _best_by_ortools(self, weights: Floats) -> Mask | None:
        weights = self._condensed(weights)
        if self._bipartite is None:
            return super()._best_by_ortools(weights)
        return self._bipartite.best_by_ortools(weights)

    def _best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        if self._bipartite is not None:
            return self._bipartite.best(self._condensed(weights), include, exclude)
        usable = self._links > exclude
        if np.count_nonzero(include):
            degrees = self._degrees(include)
            if degrees.max() > 1:
                return None
            usable &= degrees[self._graph.tails] + degrees[self._graph.heads] == 0
        wanted = self._least_edges - int(np.count_nonzero(include)) if self._full else 0
        if not wanted:
            usable &= weights > 0
        best = include | self._blossom(weights, usable, wanted)
        return None if np.count_nonzero(best) < self._least_edges else best

    def _flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        if self._bipartite is None:
            return super()._flip_costs(weights, include, exclude)
        return self._bipartite.flip_costs(weights, include, exclude)

    def _contains(self, mask: Mask) -> bool:
        return bool(self._degrees(mask).max() <= 1 and np.count_nonzero(mask) >= self._least_edges)

    def _condensed(self, weights: Floats) -> Floats:
        return weights if self._full else without_offset(weights, len(self.nodes) // 2)

    def _degrees(self, mask: Mask) -> Ints:
        ends = np.concatenate([self._graph.tails[mask], self._graph.heads[mask]])
        return np.bincount(ends, minlength=len(self.nodes))

    def _blossom(self, weights: Floats, usable: Mask, count: int) -> Mask:
        """Return a best matching of the usable edges, with `count` of them unless that is 0."""
        edges = usable.nonzero()[0]
        if not len(edges):
            return self._nothing.copy()
        if self._linked_pairs < np.count_nonzero(self._links):
            edges = edges[np.argsort(-weights[edges])]
            edges = edges[np.unique(self._pairs[edges], return_index=True)[1]]
        ends = self._graph.tails[edges], self._graph.heads[edges]
        graph = Edges(len(self.nodes), *ends, weights[edges])
        return self._mask_at(edges[best_matching(graph, count)])

    def _all_matchings(self) -> Iterator[Mask]:
        tails, heads = self._graph.tails, self._graph.heads
        yield self._nothing.copy()
        # Each entry is a matching, and the later edges that fit it and are still to be tried.
        pending = [(self._nothing, self._links.nonzero()[0])]
        while pending:
            matching, fitting = pending.pop()
            if len(fitting):
                edge, later = fitting[0], fitting[1:]
                larger = matching | self._mask_at(edge)
                yield larger.copy()
                taken = np.zeros(len(self.nodes), bool)
                taken[tails[edge]] = taken[heads[edge]] = True
                pending.append((matching, later))
                pending.append((larger, later[~(taken[tails[later]] | taken[heads[later]])]))

    def _a_largest(self) -> Mask:
        ones = np.ones(len(self.arms))
        found = self._bipartite.best_by_ortools(ones) if self._bipartite else None
        return self._blossom(ones, self._links, 0) if found is None else found

    def _unmatchable(self) -> cpe.InputError:
        unmatched, lonely = self._degrees(self._a_largest()) == 0, self._degrees(self._links) == 0
        cause = (
            f"no edge leads to {cpe.name_some(self.nodes.pick(lonely))}"
            if lonely.any()
            else f"of the {len(self.nodes):,} nodes, a largest matching leaves out "
            f"{cpe.name_some(self.nodes.pick(unmatched))}"
        )
        return cpe.InputError(
            f"there is no perfect matching: {cause}; add edges, or pass largest=True in place "
            "of perfect=True to match as many nodes as possible"
        )


def _as_placement(graph: NumberedGraph, largest: bool) -> Placement | None:
    """Find the two sides, or return None if the graph has an odd cycle or no link."""
    links, size = graph.tails != graph.heads, len(graph.nodes)
    tails, heads = graph.tails[links], graph.heads[links]
    # In two crosswise joined copies of the graph, only an odd cycle joins a node to its twin.
    part = components(2 * size, np.append(tails, heads), np.append(heads, tails) + size)
    own, twin = part[:size], part[size:]
    if not links.any() or (own == twin).any():
        return None
    sides = np.bincount(own, minlength=2 * size)
    is_row = (sides[own] < sides[twin]) | ((sides[own] == sides[twin]) & (own < twin))
    numbers = np.where(is_row, is_row.cumsum(), (~is_row).cumsum()) - 1
    rows = numbers[np.where(is_row[tails], tails, heads)]
    columns = numbers[np.where(is_row[tails], heads, tails)]
    height = int(is_row.sum())
    problem = Transport(rows, columns, height, np.ones(size - height, np.int64))
    return Placement.of(problem, links, largest)
