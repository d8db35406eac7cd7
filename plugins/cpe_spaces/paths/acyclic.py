"""Best paths in a directed acyclic network, by dynamic programming."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.network import Network


class Acyclic:
    """Answers queries on a pruned network whose nodes are in topological order.

    Cut c separates the nodes up to c from the rest. Every path crosses every cut exactly
    once, so it holds an edge exactly when it holds no other edge across that edge's cuts.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tails: list[int] = network.tails.tolist()
        self._heads: list[int] = network.heads.tolist()

    def best(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Return a best path that respects the forcing, or None."""
        path = self._forward(self._allowed(weights, include, exclude).tolist())[1]
        return self._network.mask(path) if path else None

    def values(self, weights: Floats, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return the best total with each edge, and without it."""
        network = self._network
        weights = self._allowed(weights, include, exclude)
        gains = weights.tolist()
        before, path = self._forward(gains)
        if not path:
            return np.full(network.size, -np.inf), np.full(network.size, -np.inf)
        backwards = zip(self._heads[::-1], self._tails[::-1], gains[::-1], strict=True)
        after = _sweep(network.nodes, network.target, backwards)[0]
        inside = np.array(before)[network.tails] + weights + np.array(after)[network.heads]
        inside[path] = -np.inf
        crossed = network.tails[path].searchsorted
        outside = np.full(network.size, before[-1])
        outside[path] = highest(len(path), crossed(network.tails), crossed(network.heads), inside)
        inside[path] = before[-1]
        return inside, outside

    def width(self) -> int:
        """Return the most edges in two paths that share their ends and no other node.

        `pairs[x, y]` is the most edges in two such paths that so far end at x and at y. Only
        the one that is behind moves on, so it can meet the other at that one's end alone.
        """
        network = self._network
        pairs = np.full((network.nodes, network.nodes), -2 * network.nodes, np.int16)
        width = 0
        for behind, exits in enumerate(network.exits):
            row = np.maximum(pairs[behind], pairs[:, behind])
            row[: behind + 1] = -2 * network.nodes
            for _, node in exits:
                width = max(width, int(row[node]) + 1)
                np.maximum(pairs[node], row + 1, out=pairs[node])
                row[node] = max(row[node], 1)
        return width

    def _allowed(self, weights: Floats, include: Mask, exclude: Mask) -> Floats:
        """Give the weight -inf to each edge that the forcing rules out."""
        if np.count_nonzero(include):
            tails, heads, nodes = self._network.tails, self._network.heads, self._network.nodes
            opened = np.bincount(tails[include] + 1, minlength=nodes + 1)
            opened -= np.bincount(heads[include] + 1, minlength=nodes + 1)
            crossings = opened.cumsum().cumsum()
            exclude = exclude | (crossings[heads] - crossings[tails] > include * (heads - tails))
        return np.where(exclude, -np.inf, weights)

    def _forward(self, gains: list[float]) -> tuple[list[float], list[int]]:
        """Return the best total up to each node, and a best path's edges in order, if any."""
        network = self._network
        steps = zip(self._tails, self._heads, gains, strict=True)
        totals, came = _sweep(network.nodes, network.source, steps)
        path, node = [], network.target
        while came[node] >= 0:
            path.append(came[node])
            node = self._tails[came[node]]
        return totals, path[::-1]


def _sweep(
    nodes: int, start: int, steps: Iterable[tuple[int, int, float]]
) -> tuple[list[float], list[int]]:
    """Return the best total from `start` to each node, and the last step toward it."""
    totals, came = [-math.inf] * nodes, [-1] * nodes
    totals[start] = 0.0
    for step, (tail, head, gain) in enumerate(steps):
        total = totals[tail] + gain
        if total > totals[head]:
            totals[head], came[head] = total, step
    return totals, came


def highest(size: int, starts: Ints, stops: Ints, values: Floats) -> Floats:
    """Return, for each position, the highest value among the ranges that cover it.

    Two blocks of a power-of-two length cover each range; each block hands down to its halves.
    """
    covering = stops > starts
    starts, stops, values = starts[covering], stops[covering], values[covering]
    levels = np.frexp(stops - starts)[1] - 1
    table = np.full((levels.max(initial=0) + 1, size), -np.inf)
    np.maximum.at(table, (levels, starts), values)
    np.maximum.at(table, (levels, stops - (1 << levels)), values)
    for level in range(len(table) - 1, 0, -1):
        half, blocks, halves = 1 << (level - 1), table[level], table[level - 1]
        np.maximum(halves, blocks, out=halves)
        np.maximum(halves[half:], blocks[:-half], out=halves[half:])
    return np.asarray(table[0])
