"""Which edges of a directed network lie on a simple path. In general that is NP-complete."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cpe import Mask
from cpe.deadlines import check_time
from cpe_spaces.paths.network import Network
from cpe_spaces.paths.solvers import best_circuit

_MOST_BRANCHES, _BEFORE_DETOURS = 200, 8
_MOST_DETOURS = 500

_Leg = dict[int, int]
"""A path, as each of its nodes and the edge into it. The first node has the edge -1."""


def usable_edges(network: Network) -> Mask:
    """Return the edges that lie on some simple path."""
    usable = np.zeros(network.size, bool)
    for edge in range(network.size):
        if not usable[edge] and (path := path_through(network, edge)) is not None:
            usable |= path
    return usable


def path_through(network: Network, edge: int) -> Mask | None:
    """Return any simple path that takes `edge`, or None if there is none.

    It takes two legs with no common node: from the source to the edge, and on to the target. A node
    that one leg cannot avoid is barred to the other. If the legs still meet, then one or the other
    must avoid that node, and both cases are tried. CP-SAT settles what this search leaves open.
    """
    tail, head = network.ends[edge]
    ends = (network.source, tail), (head, network.target)
    if set(ends[0]) & set(ends[1]):
        return None
    cases = deque([(set(ends[1]), set(ends[0]))])
    for tried in range(_MOST_BRANCHES):
        if not cases or (tried == 1 and _must_cross(network, edge)):
            return None
        if tried == _BEFORE_DETOURS and (apart := _by_a_detour(network, ends)):
            return _joined(network, edge, apart)
        check_time()
        barred = cases.popleft()
        if (legs := _legs(network, ends, barred)) is None:
            continue
        if not (common := legs[0].keys() & legs[1].keys()):
            return _joined(network, edge, legs)
        # Legs have the least room near their ends.
        room = [{node: min(at, len(leg) - 1 - at) for at, node in enumerate(leg)} for leg in legs]
        node = min(common, key=lambda node: min(room[0][node], room[1][node]))
        cases += [(barred[0] | {node}, set(barred[1])), (set(barred[0]), barred[1] | {node})]
    return best_circuit(network, np.zeros(network.size), network.mask([edge]), network.mask([]))


def _legs(
    network: Network, ends: Sequence[tuple[int, int]], barred: Sequence[set[int]]
) -> list[_Leg] | None:
    """Return two legs, apart if that is easy, or None. It adds to the nodes `barred` to each."""
    while True:
        legs, known = [], sum(map(len, barred))
        for own, other in (0, 1), (1, 0):
            if (leg := _leg(network, *ends[own], barred[own])) is None:
                return None
            if second := _leg(network, *ends[other], barred[other] | leg.keys()):
                return [leg, second]
            reaches = [0, *network.detours(leg, barred[own])]
            barred[other].update(node for at, node in enumerate(leg) if reaches[at] <= at)
            legs.append(leg)
        if sum(map(len, barred)) == known:
            return legs


def _by_a_detour(network: Network, ends: Sequence[tuple[int, int]]) -> list[_Leg] | None:
    """Look for two legs with no common node, of which one goes by way of a random node.

    Legs that must cross on the map can do so only at a bridge, which may be far out of their way.
    """
    rng = np.random.default_rng(0)
    for turn, way in enumerate(rng.permutation(network.nodes)[:_MOST_DETOURS].tolist()):
        check_time()
        (start, end), other = ends[turn % 2], ends[1 - turn % 2]
        if not (out := _leg(network, start, way, {*other, end})):
            continue
        back = network.route(way, end, {*other, *out})
        if back is not None and (second := _leg(network, *other, {*out, *back})):
            return [out | back, second]
    return None


def _joined(network: Network, edge: int, legs: Sequence[_Leg]) -> Mask:
    return network.mask({edge, *legs[0].values(), *legs[1].values()} - {-1})


def _leg(network: Network, start: int, end: int, barred: set[int]) -> _Leg | None:
    route = None if start in barred else network.route(start, end, barred)
    return None if route is None else {start: -1, **route}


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
