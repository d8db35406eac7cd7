"""Bounds on the longest simple path or cycle of an undirected graph."""

from __future__ import annotations

from random import Random

import numpy as np

from cpe import Ints
from cpe.deadlines import Deadline
from cpe_spaces.common.flows import largest_flow
from cpe_spaces.common.graphs import neighbour_lists

_LEAF_LAYERS = 4  # the most layers of leaves that a bound tries
_MEAN_CUT = 20  # the mean number of nodes that a step cuts out
_DETOUR_NODES = 300  # the nodes that may be visited to fill a gap, beyond those cut out
_PATIENCE = 30  # the steps with no longer path, for each node of the path, before the search ends
_TEMPERATURE = 2.0  # the mean number of nodes that a step is allowed to lose


def long_path(size: int, tails: Ints, heads: Ints, enough: int, deadline: Deadline) -> int:
    """Return the length of a long path in a connected graph, found by simulated annealing.

    A step cuts out a stretch of the path, and a random depth-first search fills the gap.
    """
    random = Random(0)
    neighbours = neighbour_lists(size, tails, heads)
    path = [int(tails[0])]
    used, longest, idle = set(path), 0, 0
    while longest < enough and idle < _PATIENCE * len(path) and not (longest and deadline.passed):
        cut = int(random.expovariate(1 / _MEAN_CUT))
        start = random.randrange(len(path))
        stop = start + 1 + cut
        old, goal = path[start + 1 : stop], path[stop] if stop < len(path) else None
        used.difference_update(old)
        budget = size if goal is None else _DETOUR_NODES + cut
        new = _detour(neighbours, used, path[start], goal, budget, random)
        if new is None or len(old) - len(new) > random.expovariate(1 / _TEMPERATURE):
            new = old
        path[start + 1 : stop] = new
        used.update(new)
        if goal is None:
            path.reverse()
        longest, idle = max(longest, len(path) - 1), (idle + 1) * (len(path) - 1 <= longest)
    return longest


def most_edges(size: int, tails: Ints, heads: Ints) -> int:
    """Bound the edges of a path or cycle, from its having at most two at each node.

    It also has at most two leaves of the graph, so layers of leaves are stripped for two each.
    """
    bounds = [len(tails)]
    for layer in range(_LEAF_LAYERS):
        bounds.append(2 * layer + _two_at_each(size, tails, heads))
        degrees = np.bincount(np.append(tails, heads), minlength=size)
        inner = (degrees[tails] > 1) & (degrees[heads] > 1)
        if inner.all():
            break
        tails, heads = tails[inner], heads[inner]
    return min(bounds)


def _two_at_each(size: int, tails: Ints, heads: Ints) -> int:
    """Return the most edges with two at each node, where an edge may count half."""
    nodes, source, sink = np.arange(size), 2 * size, 2 * size + 1
    starts = np.concatenate([tails, heads, np.full(size, source), nodes + size])
    ends = np.concatenate([heads + size, tails + size, nodes, np.full(size, sink)])
    room = np.repeat([1, 2], [2 * len(tails), 2 * size])
    return int(largest_flow(starts, ends, room, source, sink).optimal_flow()) // 2


def _detour(
    neighbours: list[list[int]],
    used: set[int],
    start: int,
    goal: int | None,
    budget: int,
    random: Random,
) -> list[int] | None:
    """Return the deepest branch of a search through unused nodes that ends beside `goal`."""
    beside = None if goal is None else set(neighbours[goal])
    parents: dict[int, int] = {}
    pending, deepest, end = [(start, start, 0)], -1, None
    while pending and len(parents) < budget:
        node, parent, depth = pending.pop()
        if node not in parents:
            parents[node] = parent
            if depth > deepest and (beside is None or node in beside):
                deepest, end = depth, node
            onward = [step for step in neighbours[node] if step not in used and step not in parents]
            if len(onward) > 1:
                random.shuffle(onward)
            pending += [(step, node, depth + 1) for step in onward]
    if end is None:
        return None
    branch = []
    while end != start:
        branch.append(end)
        end = parents[end]
    return branch[::-1]
