"""Which edges of a directed network lie on a simple path. In general that is NP-complete."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from cpe import Mask
from cpe.deadlines import check_time
from cpe_spaces.paths.network import Network
from cpe_spaces.paths.solvers import best_circuit


def usable_edges(network: Network) -> Mask:
    """Settle each edge by a quick path through it, by a planarity test, or else by CP-SAT."""
    usable, nothing = np.zeros((2, network.size), bool)
    for edge in range(network.size):
        if not usable[edge]:
            check_time()
            path = _quick_path(network, edge)
            if path is None and not _must_cross(network, edge):
                path = best_circuit(network, np.zeros(network.size), network.mask([edge]), nothing)
            if path is not None:
                usable |= path
    return usable


def _quick_path(network: Network, edge: int) -> Mask | None:
    """Try to join the edge to the source and the target, one leg after the other."""
    tail, head = network.ends[edge]
    legs = (network.source, tail), (head, network.target)
    for first, second in (legs, legs[::-1]):
        if (one := network.route(*first, avoid=second)) is not None:
            other = network.route(*second, avoid={*first, *one})
            if other is not None:
                return network.mask([*one.values(), edge, *other.values()])
    return None


def _must_cross(network: Network, edge: int) -> bool:
    """Whether planarity shows that the two legs always meet.

    Add a ring through the legs' ends in alternation, and a hub joined to all four. Two legs
    with no common node would complete a subdivision of K5, which no planar graph holds.
    """
    import rustworkx

    tail, head = network.ends[edge]
    ring = [network.source, head, tail, network.target]
    if len(set(ring)) < len(ring):
        return False
    spokes = [(network.nodes, node) for node in ring]
    graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph(multigraph=False)
    graph.extend_from_edge_list([*network.ends, *pairwise([*ring, ring[0]]), *spokes])
    return rustworkx.is_planar(graph)
