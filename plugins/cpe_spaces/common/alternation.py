"""Bounds on the width of matchings and assignments: their longest alternating path or cycle."""

from __future__ import annotations

import numpy as np

import cpe
from cpe import Ints, sat
from cpe.deadlines import Deadline
from cpe_spaces.common.long_paths import most_edges

_SEARCH_PAIRS = 300  # the most pairs of random decisions that are split
_SEARCH_SHARE = 0.3  # of the time, for those pairs
_SOLVER_ARMS_PER_SECOND = 2_000  # with more arms for each second left, CP-SAT is not started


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
