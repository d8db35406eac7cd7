"""Shortest paths when no cost is negative, by Dijkstra's algorithm."""

from __future__ import annotations

import numpy as np

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.network import Network


def shortest(network: Network, costs: Floats) -> Mask | None:
    """Return a cheapest path, or None. An infinite cost closes an edge."""
    edges, tails, heads = network.arcs
    steps = Tree(network.nodes, tails, heads, costs[edges], network.source).steps(network.target)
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
        tree = Tree(end + 1, tails, heads, lengths, start)
        distances, steps = tree.distances, tree.steps(end)
        if not len(steps):
            return None
        distances = np.minimum(distances, distances[end])
        lengths = np.maximum(distances[tails] + lengths - distances[heads], 0)
        tails[steps], heads[steps] = heads[steps], tails[steps]
        used[steps] ^= True
    taken = used[: network.size] | used[network.size : 2 * network.size]
    taken[edge] = True
    return network.path_within(taken)


class Tree:
    """The cheapest ways from a root, along arcs whose costs are not negative.

    Attributes:
        distances: Each node's distance from the root.
    """

    def __init__(self, nodes: int, tails: Ints, heads: Ints, costs: Floats, root: int) -> None:
        from scipy.sparse import csgraph, csr_array

        # Built from its own arrays, the matrix keeps parallel arcs apart, and arcs of no cost.
        order = tails.argsort(kind="stable")
        offsets = np.r_[0, np.bincount(tails, minlength=nodes).cumsum()]
        rows = costs[order], heads[order].astype(np.int32), offsets.astype(np.int32)
        graph = csr_array(rows, shape=(nodes, nodes))
        distances, came = csgraph.dijkstra(graph, indices=root, return_predecessors=True)
        tight = (came[heads] == tails) & (distances[tails] + costs == distances[heads])
        self.distances: Floats = distances
        self._came, self._into = came, np.zeros(nodes, np.int64)
        self._into[heads[tight]] = np.flatnonzero(tight)

    def steps(self, node: int) -> Ints:
        """Return the arcs from the root to `node`; none if it is out of reach."""
        way = []
        while (before := self._came.item(node)) >= 0:
            way.append(node)
            node = before
        return self._into[np.array(way[::-1], np.int64)]

    def forks(self, way: Ints) -> Ints:
        """Return how many nodes of a way from the root are also on the way to each node."""
        above = np.where(self._came < 0, np.arange(len(self._came)), self._came)
        above[way] = way
        while (above != (higher := above[above])).any():
            above = higher
        ranks = np.zeros(len(above), np.int64)
        ranks[way] = np.arange(1, len(way) + 1)
        return ranks[above]
