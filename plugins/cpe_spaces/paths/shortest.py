"""Shortest paths when no cost is negative, by Dijkstra's algorithm."""

from __future__ import annotations

import numpy as np

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.network import Network


def shortest(network: Network, costs: Floats) -> Mask | None:
    """Return a cheapest path, or None. An infinite cost closes an edge."""
    edges, tails, heads = network.arcs
    steps = dijkstra(network.nodes, tails, heads, costs[edges], network.source, network.target)[1]
    return network.mask(edges[steps]) if len(steps) else None


def shortest_through(network: Network, costs: Floats, edge: int) -> Mask | None:
    """Return a cheapest path through an undirected edge, or None.

    It is the edge and two paths with no common node, from the source and the target to the
    edge's ends: a flow of two units, which Suurballe's method finds in two searches. Each
    node is split into an entrance and an exit, so that it carries one unit at most.
    """
    nodes, (start, end) = network.nodes, (2 * network.nodes, 2 * network.nodes + 1)
    every = np.arange(nodes)
    terminals, ends = [network.source, network.target], np.array(network.ends[edge])
    tails = np.r_[network.tails + nodes, network.heads + nodes, every, start, start, ends + nodes]
    heads = np.r_[network.heads, network.tails, every + nodes, terminals, end, end]
    lengths = np.r_[costs, costs, np.zeros(nodes + 4)]
    used = np.zeros(len(lengths), bool)
    for _ in range(2):
        distances, steps = dijkstra(end + 1, tails, heads, lengths, start, end)
        if not len(steps):
            return None
        distances = np.minimum(distances, distances[end])
        lengths = np.maximum(distances[tails] + lengths - distances[heads], 0)
        tails[steps], heads[steps] = heads[steps], tails[steps]
        used[steps] ^= True
    taken = used[: network.size] | used[network.size : 2 * network.size]
    taken[edge] = True
    return network.path_within(taken)


def dijkstra(
    nodes: int, tails: Ints, heads: Ints, costs: Floats, start: int, end: int
) -> tuple[Floats, Ints]:
    """Return each node's distance from `start`, and the arcs to `end`, if it is within reach."""
    from scipy.sparse import csgraph, csr_array

    # Built from its own arrays, the matrix keeps parallel arcs apart, and arcs of no cost.
    order = tails.argsort(kind="stable")
    offsets = tails[order].searchsorted(np.arange(nodes + 1))
    rows = costs[order], heads[order].astype(np.int32), offsets.astype(np.int32)
    graph = csr_array(rows, shape=(nodes, nodes))
    distances, came = csgraph.dijkstra(graph, indices=start, return_predecessors=True)
    tight = np.flatnonzero((came[heads] == tails) & (distances[tails] + costs == distances[heads]))
    into = np.zeros(nodes, np.int64)
    into[heads[tight]] = tight
    steps = []
    while came[end] >= 0:
        steps.append(into[end])
        end = came[end]
    return distances, np.array(steps, np.int64)
