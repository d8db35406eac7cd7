"""The matchings of a bipartite graph, as an assignment of its smaller side."""

from __future__ import annotations

import numpy as np

from cpe_spaces.common.graphs import NumberedGraph, components
from cpe_spaces.common.placement import Placement
from cpe_spaces.common.transport import Transport


def as_placement(graph: NumberedGraph, largest: bool) -> Placement | None:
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
