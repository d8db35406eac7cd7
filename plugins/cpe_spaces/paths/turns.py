"""The graph of turns, whose walks are those of a network that never turn straight back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cpe import Ints, Mask
from cpe_spaces.paths.network import Network

_MOST_EXITS = 16
"""A node with more exits is one state, since its turns would be too many."""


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
