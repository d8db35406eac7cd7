"""The best matching of any graph: the blossom algorithm, on as little of the graph as will do.

Its time grows faster than the graph. So it gets each connected part alone, and of a large part
only the region that the best fractional matching leaves in doubt. The manual's page on the
spaces' methods has the proof.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe import Floats, Ints, Mask
from cpe.deadlines import check_time
from cpe_spaces.common.graphs import components
from cpe_spaces.common.transport import Placement, Transport

_BITS = 96  # rustworkx works in 128-bit integers
_REGION_BITS = 56  # the regions work in 64-bit integers
_BONUSES = (2, 64)  # for each edge, in units of about the spread of the values
_CELLS_PER_EDGE = 6  # a graph this dense loads faster from a matrix
_BATCH_NODES = 100  # small parts are solved together, about this many nodes at a time
_LARGE_NODES = 400  # a larger part is tried by regions first
_LEAST_GROWTH = 32  # a region grows as if this many more nodes were in doubt
_MOST_SWEEPS = 2_000  # of the search for the duals


@dataclass(frozen=True, eq=False)
class Edges:
    """A graph with no self-loop and no parallel edges, and a value for each edge."""

    size: int
    tails: Ints
    heads: Ints
    values: Floats

    def only(self, edges: Ints | Mask) -> Edges:
        """Return some edges, with their nodes numbered afresh."""
        nodes, ends = np.unique([self.tails[edges], self.heads[edges]], return_inverse=True)
        tails, heads = ends.reshape(2, -1)
        return Edges(len(nodes), tails, heads, self.values[edges])


def best_matching(graph: Edges, count: int) -> Mask:
    """Mark a matching of the largest total.

    Args:
        graph: The edges.
        count: The most edges that a matching can have, to ask for that many; or else 0.
    """
    if graph.size <= _BATCH_NODES:
        return _by_blossoms(_scaled(graph, _BITS), count > 0)
    if 2 * count > _LARGE_NODES:
        # If a bonus for each edge is enough to reach the count, the answer is best for that count.
        spread = float(np.ptp(graph.values)) or 1.0
        for bonus in _BONUSES:
            values = np.ldexp(graph.values - graph.values.min(), -math.frexp(spread)[1]) + bonus
            best = best_matching(Edges(graph.size, graph.tails, graph.heads, values), 0)
            if np.count_nonzero(best) == count:
                return best
    best = np.zeros(len(graph.values), bool)
    for edges in _batches(graph):
        part, found = graph.only(edges), None
        if part.size > _LARGE_NODES:
            check_time()
            found = None if count else _by_regions(_scaled(part, _REGION_BITS))
        best[edges] = _by_blossoms(_scaled(part, _BITS), count > 0) if found is None else found
    return best


def _scaled(graph: Edges, bits: int) -> Edges:
    values = np.ldexp(graph.values, bits - math.frexp(np.abs(graph.values).max())[1])
    return Edges(graph.size, graph.tails, graph.heads, values)


def _batches(graph: Edges) -> list[Ints]:
    """Group the edges by connected part, with the small parts together."""
    part = components(graph.size, graph.tails, graph.heads)
    sizes = np.bincount(part)
    small = sizes * (sizes > 1) * (sizes <= _BATCH_NODES)
    batch = np.where(small > 0, small.cumsum() // _BATCH_NODES, -1 - np.arange(len(sizes)))
    keys = batch[part[graph.tails]]
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def _by_blossoms(graph: Edges, largest: bool) -> Mask:
    """Call rustworkx. It cuts the values to whole numbers."""
    import rustworkx

    size, tails, heads = graph.size, graph.tails, graph.heads
    solver: Any = rustworkx.PyGraph()
    if size * size > _CELLS_PER_EDGE * len(tails) or graph.values.dtype == object:
        columns = tails.tolist(), heads.tolist(), graph.values.tolist()
        solver.extend_from_weighted_edge_list(zip(*columns, strict=True))
    else:
        matrix = np.full((size, size), np.nan)
        matrix[tails, heads] = matrix[heads, tails] = graph.values
        solver = rustworkx.PyGraph.from_adjacency_matrix(matrix, null_value=np.nan)
    mates = np.full(size, -1)
    for one, other in rustworkx.max_weight_matching(solver, largest, weight_fn=int):
        mates[one], mates[other] = other, one
    return np.asarray(mates[tails] == heads)


def _by_regions(graph: Edges) -> Mask | None:
    """Return a best matching, or None if the whole graph must be solved."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    size, tails, heads = graph.size, graph.tails, graph.heads
    gains = np.rint(graph.values).astype(np.int64)
    if (relaxed := _fractional(graph, gains)) is None:
        return None
    mates, duals, region = relaxed
    slacks = (duals[tails] + duals[heads] - 2 * gains) + 1.0
    network = csr_array((slacks, (tails.astype(np.int32), heads.astype(np.int32))), (size, size))
    whole, doubtful = mates[tails] == heads, np.flatnonzero(region)
    inner, growth = np.zeros_like(whole), 1
    while len(doubtful):
        check_time()
        distances = dijkstra(network, directed=False, indices=doubtful, min_only=True)
        wanted, growth = growth * (len(doubtful) + _LEAST_GROWTH) // 2, 2 * growth
        region[np.argsort(np.where(region, np.inf, distances), kind="stable")[:wanted]] = True
        region[doubtful] = True
        region[mates[region & (mates >= 0)]] = True
        if 2 * np.count_nonzero(region) > size + _BATCH_NODES:
            return None
        inner, doubtful = _within(graph, 2 * gains, duals, region)
    return np.asarray(inner | (whole & ~region[tails]))


def _fractional(graph: Edges, gains: Ints) -> tuple[Ints, Ints, Mask] | None:
    """Solve the relaxation, as an assignment of every node to a neighbour.

    Returns:
        Each node's mate along a whole edge, or -1; twice its dual value; and the nodes on half
        edges. None says that the duals were not found.
    """
    size, count = graph.size, len(gains)
    rows, columns = np.append(graph.tails, graph.heads), np.append(graph.heads, graph.tails)
    gains, none = np.tile(gains, 2), np.zeros(2 * count, bool)
    problem = Transport(rows, columns, size, np.ones(size, np.int64))
    chosen = Placement.of(problem, ~none, largest=False).best(gains.astype(float), none, none)
    assert chosen is not None
    served, taken = rows[chosen], columns[chosen]
    of_row, of_column = np.zeros((2, size), np.int64)
    for _ in range(min(size, _MOST_SWEEPS)):
        of_row[served] = gains[chosen] - of_column[taken]
        needed = gains - of_row[rows]
        if not (short := needed > of_column[columns]).any():
            break
        np.maximum.at(of_column, columns[short], needed[short])
    else:
        return None
    if of_row.min() < 0 or np.delete(of_column, taken).any():
        return None
    both = np.tile(chosen[:count] & chosen[count:], 2)
    mates, halves = np.full(size, -1), np.zeros(size, bool)
    mates[rows[both]] = columns[both]
    halves[rows[chosen > both]] = halves[columns[chosen > both]] = True
    return mates, of_row + of_column, halves


def _within(graph: Edges, gains: Ints, duals: Ints, region: Mask) -> tuple[Mask, Ints]:
    """Match a region, where a node may also take any neighbour outside for its dual value.

    Returns:
        The chosen edges within the region, and the neighbours outside that were taken.
    """
    size, tails, heads = graph.size, graph.tails, graph.heads
    inner = np.flatnonzero(region[tails] & region[heads])
    leaving = np.flatnonzero(region[tails] != region[heads])
    inside = np.where(region[tails], tails, heads)[leaving]
    outside = tails[leaving] + heads[leaving] - inside
    offers = gains[leaving] - duals[outside]
    order = np.argsort(-offers, kind="stable")
    exits = order[np.unique(inside[order], return_index=True)[1]]
    # An exit loses every tie.
    values = np.append(gains[inner], offers[exits]).astype(object) * (size + 1)
    values[len(inner) :] -= 1
    ends = np.append(tails[inner], inside[exits]), np.append(heads[inner], size + inside[exits])
    local, chosen = Edges(2 * size, *ends, values), np.zeros(len(values), bool)
    useful = np.flatnonzero(values > 0)
    for edges in _batches(local.only(useful)) if len(useful) else ():
        chosen[useful[edges]] = _by_blossoms(local.only(useful[edges]), False)
    best = np.zeros(len(tails), bool)
    best[inner] = chosen[: len(inner)]
    return best, outside[exits[chosen[len(inner) :]]]
