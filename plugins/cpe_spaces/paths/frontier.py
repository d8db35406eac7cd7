"""A decision diagram of all simple paths, built by deciding one edge after another.

The frontier is the nodes that have both decided and undecided edges. The edges taken so far
form pieces of a path, and all that matters for the rest is a code for each frontier node:
untouched, full, or the end of a piece, with the place of its other end. A link from the
target back to the source is the first piece, so a path is done when that piece closes.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.network import Network, search

_Level: TypeAlias = tuple[int, Ints, Ints]
"""An edge, and each state's successor when it is left and when it is taken. State 0 is dead."""

_States: TypeAlias = NDArray[np.uint8]

MAX_FRONTIER = 15
MAX_STATES = 3_000_000
MAX_EDGES = 5_000

# The end of a piece has the code _END + 2 * (the place of the other end), plus 1 if the network
# is directed and the path must go on from here. A finished path has no end, and all codes 0.
_UNTOUCHED, _FULL, _END = 0, 1, 2
_BEAM = 24  # the most partial orders of the nodes that are kept

_FINISH = np.array([-np.inf, 0.0])  # the totals of the dead and the live state at either end
_BATCH = 512  # the paths that are listed at once


def build_diagram(network: Network) -> Diagram | None:
    """Return the diagram, whose root is state 1, or None if it is too large."""
    order = _edge_order(network) if network.size <= MAX_EDGES else None
    if order is None:
        return None
    steps = list(_places(network, order))
    places = max(2, 1 + max(max(tail, head) for tail, head, _ in steps))
    states = np.zeros((1, places), np.uint8)
    states[0, :2] = _END + 2 + network.directed, _END
    levels, total = [], 0
    for edge, (tail, head, leaving) in zip(order, steps, strict=True):
        taken, allowed = _take(states, tail, head, network.directed)
        both = np.concatenate([states, taken])
        alive = np.r_[np.ones(len(states), bool), allowed] & (both[:, leaving] < _END).all(axis=1)
        both[:, leaving] = _UNTOUCHED
        successors = np.zeros(len(both), np.int64)
        states, successors[alive] = _distinct(both[alive])
        skip, take = np.pad(successors.reshape(2, -1), ((0, 0), (1, 0)))
        levels.append((edge, skip, take))
        total += len(states)
        if total > MAX_STATES or len(states) > MAX_STATES // 10:
            return None
    return Diagram(_merge(levels))


def _take(states: _States, tail: int, head: int, directed: bool) -> tuple[_States, Mask]:
    """Add an edge between two places to every state, and say where that is allowed."""
    first, second = states[:, tail], states[:, head]
    ends = (states >= _END).sum(axis=1)
    allowed = (first != _FULL) & (second != _FULL) & (ends > 0)
    if directed:
        allowed &= ((first == _UNTOUCHED) | (first % 2 == 1)) & (second % 2 == 0)
    start = np.where(first < _END, tail, (first - _END) // 2)
    stop = np.where(second < _END, head, (second - _END) // 2)
    closing = start == head
    taken, rows = states.copy(), np.arange(len(states))
    taken[:, [tail, head]] = _FULL
    taken[rows, start] = _END + 2 * stop
    taken[rows, stop] = _END + 2 * start + directed
    taken[closing] = _UNTOUCHED
    return taken, allowed & (~closing | (ends == 2))


def _distinct(states: _States) -> tuple[_States, Ints]:
    """Return the different states, and each row's number among them, from 1."""
    padded = np.pad(states, ((0, 0), (0, -states.shape[1] % 8))).view(np.uint64)
    order = np.lexsort(padded.T)
    padded = padded[order]
    new = np.r_[True, (padded[1:] != padded[:-1]).any(axis=1)]
    numbers = np.empty(len(states), np.int64)
    numbers[order] = new.cumsum()
    return states[order[new]], numbers


def _merge(levels: list[_Level]) -> list[_Level]:
    """Merge the states that have the same ways to finish. Those with none join state 0."""
    merged, renumber = [], np.arange(2)
    for edge, skip, take in reversed(levels):
        base = len(renumber)
        pairs, renumber = np.unique(renumber[skip] * base + renumber[take], return_inverse=True)
        merged.append((edge, pairs // base, pairs % base))
    return merged[::-1]


def _places(network: Network, order: list[int]) -> Iterator[tuple[int, int, list[int]]]:
    """Yield the places of each edge's ends, and the places that are free after it."""
    last = {node: edge for edge in order for node in network.ends[edge]}
    place = {network.source: 0, network.target: 1}
    free = list(range(2, network.nodes))
    for edge in order:
        tail, head = ends = network.ends[edge]
        for node in ends:
            if node not in place:
                place[node] = heapq.heappop(free)
        leaving = [place[node] for node in ends if last[node] == edge]
        yield place[tail], place[head], leaving
        for spot in leaving:
            heapq.heappush(free, spot)


def _edge_order(network: Network) -> list[int] | None:
    """Find an order that keeps the frontier small. Any order gives the same paths."""
    neighbours: list[set[int]] = [{node} for node in range(network.nodes)]
    for tail, head in network.ends:
        neighbours[tail].add(head)
        neighbours[head].add(tail)
    far = list(search(network.exits, network.source))[-1]
    starts = dict.fromkeys([network.source, network.target, far])
    sweeps = [sweep for start in starts if (sweep := _node_order(neighbours, start))]
    if not sweeps:
        return None
    rank = np.argsort(min(sweeps)[1])
    ends = np.sort([rank[network.tails], rank[network.heads]], axis=0)
    order: list[int] = np.lexsort(ends[::-1]).tolist()
    return order


def _node_order(neighbours: list[set[int]], start: int) -> tuple[int, list[int]] | None:
    """Order the nodes by beam search, and estimate the states as 3 to the size of the frontier."""
    around = [sum(1 << node for node in nodes) for nodes in neighbours]
    beam = [(0, 1 << start, around[start], [start], neighbours[start] - {start})]
    keep = max(1, min(_BEAM, 10_000 // len(neighbours)))
    for count in range(2, len(neighbours) + 1):
        options: dict[int, tuple[int, int, int, int]] = {}
        for at, (cost, done, touched, _, frontier) in enumerate(beam):
            for node in frontier:
                size = (touched | around[node]).bit_count() - count
                if size <= MAX_FRONTIER:
                    option = size, cost + 3**size, at, node
                    options[done | 1 << node] = min(option, options.get(done | 1 << node, option))
        if not options:
            return None
        grown = []
        for _, cost, at, node in heapq.nsmallest(keep, options.values()):
            _, done, touched, order, frontier = beam[at]
            done |= 1 << node
            frontier = {other for other in frontier | neighbours[node] if not done >> other & 1}
            grown.append((cost, done, touched | around[node], [*order, node], frontier))
        beam = grown
    return beam[0][0], beam[0][3]


class Diagram:
    """Answers queries on levels whose walks from the root are exactly the simple paths.

    A walk leaves or takes each level's edge, so forcing an edge closes one of the two ways.
    """

    def __init__(self, levels: list[_Level]) -> None:
        self._levels = levels
        self.states = sum(len(skip) for _, skip, _ in levels)

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best path that respects the forcing, or None."""
        gains, needed, barred = weights.tolist(), include.tolist(), exclude.tolist()
        totals = self._to_finish(gains, needed, barred)
        if totals[0][1] == -np.inf:
            return None
        path, state = np.zeros(len(gains), bool), 1
        for (edge, skip, take), here, after in zip(self._levels, totals, totals[1:], strict=False):
            skipped = skip.item(state)
            if needed[edge] or after.item(skipped) < here.item(state):
                path[edge], state = True, take.item(state)
            else:
                state = skipped
        return path

    def values(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return the best total with each edge, and without it."""
        gains, needed, barred = weights.tolist(), include.tolist(), exclude.tolist()
        inside, outside = np.full((2, len(gains)), -np.inf)
        before = _FINISH
        totals = self._to_finish(gains, needed, barred)
        for (edge, skip, take), after in zip(self._levels, totals[1:], strict=True):
            reached = np.full(len(after), -np.inf)
            if not needed[edge]:
                np.maximum.at(reached, skip, before)
                outside[edge] = (reached + after).max()
            if not barred[edge]:
                before = before + gains[edge]
                np.maximum.at(reached, take, before)
                inside[edge] = (before + after.take(take)).max()
            before = reached
        return inside, outside

    def paths(self) -> Iterator[Mask]:
        """Yield every path once: the n-th leaves an edge if more than n of those left do."""
        ways = [np.array([0, 1])]
        for _, skip, take in reversed(self._levels):
            ways.append(np.minimum(ways[-1][skip] + ways[-1][take], 2**61))
        total = int(ways.pop()[1])
        for first in range(0, total, _BATCH):
            ranks = np.arange(first, min(first + _BATCH, total))
            states = np.ones(len(ranks), np.int64)
            paths = np.zeros((len(ranks), len(self._levels)), bool)
            for (edge, skip, take), after in zip(self._levels, reversed(ways), strict=True):
                leaving = after[skip[states]]
                paths[:, edge] = taking = ranks >= leaving
                ranks -= leaving * taking
                states = np.where(taking, take[states], skip[states])
            yield from paths

    def _to_finish(
        self, gains: list[float], needed: list[bool], barred: list[bool]
    ) -> list[Floats]:
        """Return, for each level, the best total from each of its states to the finish."""
        totals = [_FINISH]
        for edge, skip, take in reversed(self._levels):
            after = totals[-1]
            if barred[edge]:
                here = after.take(skip)
            else:
                here = after.take(take)
                here += gains[edge]
                if not needed[edge]:
                    np.maximum(here, after.take(skip), out=here)
            totals.append(here)
        return totals[::-1]
