"""Good paths, and bounds on the best, in any network: from walks that never turn back.

Take any potential on each state of the graph of turns, and any non-negative price on each node. A
path enters a node at most once, so it costs at least a constant plus its reduced cost. The
potentials are raised until only cycles of negative cost still need a price.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.acyclic import highest
from cpe_spaces.paths.network import Network
from cpe_spaces.paths.shortest import Tree

_MOST_STEPS, _PATIENCE = 60, 6
"""The potentials are raised at most so often, and until so many steps have lowered no price."""

_BOUND_MARGIN = 2.0**-50

_MOST_EXITS = 16
"""A node with more exits is one state, since its turns would be too many."""


class WalkRelaxation:
    """One query on a network, with the simple paths widened to walks.

    Attributes:
        priced: The share of the nodes that need a price. With none, the cheapest walk is found.
    """

    def __init__(self, turns: Turns, weights: Floats, include: Mask, exclude: Mask) -> None:
        self.network, self.turns = turns.network, turns.allowed(include, exclude)
        self.weights, self.include = weights, include
        self.costs, self.floor, self.priced = -weights[self.turns.edges], 0.0, 0.0
        if self.costs.min(initial=0.0) < 0:
            self._reduce()
        self.outward = self._tree(self.costs)
        self.walk = self.outward.steps(self.network.target)

    def proven_path(self) -> Mask | None:
        """Return the cheapest walk if it is a path that respects the forcing, and so a best one."""
        path = None if self.priced else self._path(self.walk)
        return path if path is not None and path.sum() == len(self.walk) else None

    def good_path(self) -> Mask | None:
        """Return a path that respects the forcing, or None if none was found."""
        if (path := self._path(self.walk)) is not None or not len(self.walk):
            return path
        turns, through = self.turns, self._through
        missing = self.include > self.network.mask(turns.edges[self.walk].tolist())
        edge = np.where(missing if missing.any() else self.include, self._inside, -1).argmax()
        ways = np.flatnonzero((turns.edges == edge) & (through < np.inf))
        if not len(ways):
            return None
        turn = ways[through[ways].argmin()]
        start, end = int(turns.tails[turn]), int(turns.heads[turn])
        before, after = self.outward.steps(start), self._inward.steps(end)[::-1]
        if (path := self._path(np.r_[before, turn, after])) is not None:
            return path
        # The two legs cross, or miss an edge: keep one, and find the other around it.
        around = self._tree(self._avoiding(np.r_[before, turn]), end)
        paths = [self._path(np.r_[before, turn, around.steps(self.network.target)])]
        around = self._tree(self._avoiding(np.r_[turn, after]))
        paths.append(self._path(np.r_[around.steps(start), turn, after]))
        found = [path for path in paths if path is not None]
        return max(found, key=lambda path: self.weights[path].sum(), default=None)

    def value_bounds(self) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each edge, and without it."""
        outside = np.full(self.network.size, self.outward.distances[self.network.target])
        if len(self.walk):
            np.maximum.at(outside, self.turns.edges[self.walk], self._detours())
        outside[self.include] = np.inf
        return -(self.floor + self._inside), -(self.floor + outside)

    def _reduce(self) -> None:
        """Make the costs non-negative, at the least loss to `floor` that a few steps find."""
        turns, network = self.turns, self.network
        starts = np.flatnonzero(np.diff(turns.heads, prepend=-1))
        entered = turns.heads[starts]
        # No path gains more than this, so no potential need be higher.
        top = float(np.maximum(self.weights, 0).sum())
        potentials = np.full(len(turns.places), top)
        potentials[entered], owed = 0.0, [np.inf] * _PATIENCE
        while True:
            reach = np.minimum.reduceat(self.costs + potentials[turns.tails], starts)
            owed.append(-float(reach[reach < 0].sum()))
            if not owed[-1] or owed[-1] >= owed[-1 - _PATIENCE] or len(owed) > _MOST_STEPS:
                break
            potentials[entered] = np.minimum(np.maximum(reach, 0.0), top)
        prices = np.zeros(network.nodes)
        np.maximum.at(prices, turns.places[entered], -reach)
        lifts = potentials[turns.tails] - potentials[turns.heads]
        self.costs = np.maximum(self.costs + lifts + prices[turns.places[turns.heads]], 0.0)
        rounding = _BOUND_MARGIN * network.nodes * float(np.abs(self.weights).sum())
        self.floor = float(potentials[network.target] - top - prices.sum()) - rounding
        self.priced = np.count_nonzero(prices) / network.nodes

    def _tree(self, costs: Floats, root: int | None = None) -> Tree:
        turns, root = self.turns, self.network.source if root is None else root
        return Tree(len(turns.places), turns.tails, turns.heads, costs, root)

    @cached_property
    def _inward(self) -> Tree:
        turns = self.turns
        return Tree(len(turns.places), turns.heads, turns.tails, self.costs, self.network.target)

    @cached_property
    def _through(self) -> Floats:
        """The least reduced cost of a walk by each turn."""
        before, after = self.outward.distances, self._inward.distances
        return before[self.turns.tails] + self.costs + after[self.turns.heads]

    @cached_property
    def _inside(self) -> Floats:
        """The least reduced cost of a walk by each edge."""
        inside = np.full(self.network.size, np.inf)
        np.minimum.at(inside, self.turns.edges, self._through)
        return inside

    def _detours(self) -> Floats:
        """Bound from below the reduced cost of a walk that avoids each edge of the cheapest.

        Rank each state by where its cheapest walk leaves that one. A walk that avoids the edge of
        step k goes from a rank of at most k to a higher one, by a turn of another edge.
        """
        turns, steps = self.turns, len(self.walk)
        ranks = self.outward.forks(turns.heads[self.walk])
        starts, stops = ranks[turns.tails], ranks[turns.heads]
        own = np.full(self.network.size, steps)
        own[turns.edges[self.walk]] = np.arange(steps)
        own = own[turns.edges]
        # Each turn crosses the steps before that of its own edge, and those after it.
        spans = np.r_[starts, np.maximum(starts, own + 1)], np.r_[np.minimum(stops, own), stops]
        return -highest(steps, *spans, -np.tile(self._through, 2))

    def _avoiding(self, leg: Ints) -> Floats:
        """Return the costs, with every node that the turns of `leg` lead to closed."""
        nodes, closed = self.turns.places[self.turns.heads], np.zeros(self.network.nodes, bool)
        closed[nodes[leg]] = True
        return np.where(closed[nodes], np.inf, self.costs)

    def _path(self, walk: Ints) -> Mask | None:
        """Cut the loops out of some turns. Return what is left if it is an allowed path."""
        turns, network = self.turns, self.network
        ends = np.r_[network.source, turns.heads[walk]], np.r_[turns.tails[walk], network.target]
        if (ends[0] != ends[1]).any():
            return None
        taken = {network.source: -1}
        steps = turns.places[turns.heads[walk]].tolist(), turns.edges[walk].tolist()
        for node, edge in zip(*steps, strict=True):
            if node not in taken:
                taken[node] = edge
            while next(reversed(taken)) != node:
                taken.popitem()
        path = network.mask(list(taken.values())[1:])
        return None if (self.include > path).any() else path


@dataclass(frozen=True, eq=False)
class Turns:
    """A directed graph in which every simple path of a network is a simple path.

    A state is a node with the arc by which it was reached, or just a node, which keeps its
    number. A turn leaves a state by one more edge. The turns are sorted by head.

    Attributes:
        network: The network.
        places: Each state's node.
        arrivals: The edge into each state, or -1 if it is just a node.
        tails: Each turn's first state.
        heads: Its second state.
        edges: Its edge.
    """

    network: Network
    places: Ints
    arrivals: Ints
    tails: Ints
    heads: Ints
    edges: Ints

    @classmethod
    def of(cls, network: Network) -> Turns:
        """Return the turns of `network`."""
        nodes, order = network.nodes, network.arcs[1].argsort(kind="stable")
        edges, tails, heads = (part[order] for part in network.arcs)
        degrees = np.bincount(tails, minlength=nodes)
        plain = degrees > _MOST_EXITS
        plain[[network.source, network.target]] = True
        own = ~plain[heads]
        reached = np.where(own, nodes + own.cumsum() - 1, heads)
        places, none = np.r_[np.arange(nodes), heads[own]], np.full(nodes, -1)
        exits = degrees[places] * np.r_[plain, own[own]]
        states = np.repeat(np.arange(len(places)), exits)
        firsts = (degrees.cumsum() - degrees)[places] - (exits.cumsum() - exits)
        arcs = np.arange(len(states)) + firsts[states]
        onward = np.flatnonzero(heads[arcs] != np.r_[none, tails[own]][states])
        onward = onward[reached[arcs[onward]].argsort(kind="stable")]
        states, arcs = states[onward], arcs[onward]
        return cls(network, places, np.r_[none, edges[own]], states, reached[arcs], edges[arcs])

    def allowed(self, include: Mask, exclude: Mask) -> Turns:
        """Drop the turns that take an excluded edge, or pass an included one by at its node."""
        network, arrivals = self.network, self.arrivals[self.tails]
        kept = ~exclude[self.edges] & ~(exclude[arrivals] & (arrivals >= 0))
        if include.any():
            ends = np.r_[network.tails[include], network.heads[include]]
            due = np.bincount(ends, minlength=network.nodes)
            leaving = include[self.edges].astype(np.int64)
            entering = np.where(arrivals >= 0, include[arrivals], self.tails != network.source)
            kept &= leaving + entering >= due[self.places[self.tails]]
            kept &= (self.heads != network.target) | (leaving >= due[network.target])
        return replace(self, tails=self.tails[kept], heads=self.heads[kept], edges=self.edges[kept])
