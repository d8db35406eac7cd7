"""Bounds on the width of matchings and assignments: their longest alternating path or cycle."""

from __future__ import annotations

from random import Random

import numpy as np

import cpe
from cpe import Ints, sat
from cpe.deadlines import Deadline
from cpe_spaces.common.flows import largest_flow
from cpe_spaces.common.graphs import neighbour_lists

_SEARCH_PAIRS = 300  # the most pairs of random decisions that are split
_SEARCH_SHARE = 0.3  # of the time, for those pairs
_SOLVER_ARMS_PER_SECOND = 2_000  # with more arms for each second left, CP-SAT is not started

_LEAF_LAYERS = 4  # the most layers of leaves that a bound tries
_MEAN_CUT = 20  # the mean number of nodes that a step cuts out
_DETOUR_NODES = 300  # the nodes that may be visited to fill a gap, beyond those cut out
_PATIENCE = 30  # the steps with no longer path, for each node of the path, before the search ends
_TEMPERATURE = 2.0  # the mean number of nodes that a step is allowed to lose


def widest_found(space: cpe.DecisionSpace, enough: int, deadline: Deadline) -> int:
    """Return the largest indivisible exchange between some random decisions: a lower bound."""
    random = np.random.default_rng(0)
    nothing = np.zeros(len(space.arms), bool)
    first, widest = space.argmax_forced(random.normal(size=len(nothing)), nothing, nothing), 0
    for _ in range(min(_SEARCH_PAIRS, 3 * len(nothing))):
        assert first is not None
        weights = random.random(len(nothing)) - first * random.random()
        second = space.argmax_forced(weights, nothing, nothing)
        assert second is not None
        while (first != second).any():
            part = first ^ second
            while (smaller := space.split(first, first ^ part)) is not None:
                if (smaller == part).all():
                    break
                part = smaller
            widest = max(widest, int(part.sum()))
            first = first ^ part
            if widest >= enough or deadline.passed:
                return widest
    return widest


def alternation_bounds(
    space: cpe.DecisionSpace,
    tails: Ints,
    heads: Ints,
    known: tuple[int, int],
    deadline: Deadline,
    sided: bool,
) -> tuple[int, int]:
    """Bound the width of a space of matchings, by search and then by CP-SAT.

    Args:
        space: The space. Each of its arms is an edge.
        tails: Each edge's first node.
        heads: Its second node.
        known: Bounds to start from. A lower one of 0 asks for a search of random decisions.
        deadline: When to stop.
        sided: Whether no node is both a tail and a head.
    """
    links = tails != heads
    size = int(max(tails.max(), heads.max())) + 1
    high = min(known[1], most_edges(size, tails[links], heads[links]))
    low = known[0] or widest_found(space, high, deadline.share(_SEARCH_SHARE))
    if low == high or len(tails) > _SOLVER_ARMS_PER_SECOND * deadline.left:
        return low, high
    model = sat.new_model()
    first, second = ({arm: model.new_bool_var("") for arm in space.arms} for _ in range(2))
    space.formulate(model, first)
    space.formulate(model, second)
    # The difference is one circuit. A path closes through node 0, and unused nodes loop.
    arcs = [(0, 0, model.new_bool_var(""))]
    steps = []
    for arm, tail, head in zip(space.arms, (tails + 1).tolist(), (heads + 1).tolist(), strict=True):
        if tail == head:
            continue
        lost, gained = model.new_bool_var(""), model.new_bool_var("")
        model.add(first[arm] - second[arm] == lost - gained)
        model.add_at_most_one(lost, gained)
        forward, backward = lost, gained
        if not sided:
            forward, backward = model.new_bool_var(""), model.new_bool_var("")
            model.add(forward + backward == lost + gained)
        arcs += [(tail, head, forward), (head, tail, backward)]
        steps += [forward, backward]
    for node in (np.union1d(tails, heads) + 1).tolist():
        arcs += [(*ends, model.new_bool_var("")) for ends in ((node, node), (0, node), (node, 0))]
    model.add_circuit(arcs)
    model.add_linear_constraint(sum(steps), low + 1, high)
    model.maximize(sum(steps))
    status, solver = sat.solve(model, deadline.left, linearization_level=2)
    if status == "INFEASIBLE":
        return low, low
    if status == "UNKNOWN":
        return low, high
    return round(solver.objective_value), min(high, round(solver.best_objective_bound))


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
