"""The matchings of a bipartite graph, as an assignment of its smaller side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpe import Floats, Mask
from cpe_spaces.common.graphs import Graph, components
from cpe_spaces.common.transport import Transport


@dataclass(frozen=True, eq=False)
class Bipartite:
    """Answers a matching's queries through a `Transport`.

    Attributes:
        problem: Its first arcs are the graph's links. Unless the matching is perfect, an arc
            of weight 0 then leads from each row to a last column, for staying unmatched.
        links: The edges that are not self-loops.
    """

    problem: Transport
    links: Mask

    @classmethod
    def of(cls, graph: Graph, perfect: bool) -> Bipartite | None:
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
        room = np.ones(size - height, np.int64)
        if not perfect:
            rows = np.append(rows, np.arange(height))
            columns = np.append(columns, np.full(height, len(room)))
            room = np.append(room, height)
        return cls(Transport(rows, columns, height, room), links)

    def best_by_ortools(self, weights: Floats) -> Mask | None:
        """Return a best matching."""
        return self._on_edges(self.problem.best_by_ortools(self._on_arcs(weights)), False)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best matching under a forcing, or None."""
        if np.count_nonzero(include > self.links):
            return None
        best = self.problem.best(*map(self._on_arcs, (weights, include, exclude)))
        return self._on_edges(best, False)

    def flip_costs(self, weights: Floats, include: Mask, exclude: Mask) -> Floats | None:
        """Return every edge's flip cost under a forcing, or None if none can flip."""
        if np.count_nonzero(include > self.links):
            return None
        costs = self.problem.flip_costs(*map(self._on_arcs, (weights, include, exclude)))
        return self._on_edges(costs, np.inf)

    def varying(self) -> Mask:
        """Return the edges that are in some matchings but not in all."""
        return np.asarray(self._on_edges(self.problem.varying(), False))

    def _on_arcs(self, values: NDArray[Any]) -> NDArray[Any]:
        kept = values[self.links]
        return np.concatenate([kept, np.zeros(len(self.problem.rows) - len(kept), kept.dtype)])

    def _on_edges(self, values: NDArray[Any] | None, for_loops: float) -> NDArray[Any] | None:
        if values is None:
            return None
        spread = np.full(len(self.links), for_loops)
        spread[self.links] = values[: np.count_nonzero(self.links)]
        return spread
