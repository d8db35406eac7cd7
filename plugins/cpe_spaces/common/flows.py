"""OR-Tools' graph solvers. Reading a missing solution crashes them, so statuses are checked."""

from __future__ import annotations

from typing import Any

import numpy as np

import cpe
from cpe import Ints, Mask
from cpe.deadlines import check_time

_LONG_ARCS = 100_000  # a solver cannot be stopped, so a long solve must not start too late


def cost_bits(nodes: int) -> int:
    """Return the size of the costs that the solvers take without overflow."""
    return min(52, (2**60 // (nodes + 1) ** 2).bit_length() - 1)


def cheapest_flow(
    tails: Ints, heads: Ints, costs: Ints, supplies: Ints, capacities: Ints | None = None
) -> Mask | None:
    """Mark the arcs that a cheapest flow uses, or return None if there is no flow.

    Args:
        tails: Each arc's first node.
        heads: Its second node.
        costs: Its cost for one unit.
        supplies: What each node puts in, or takes out if negative.
        capacities: What each arc can carry. By default one unit.
    """
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    if len(tails) > _LONG_ARCS:
        check_time()
    solver = SimpleMinCostFlow()
    capacities = np.ones(len(tails), np.int64) if capacities is None else capacities
    arcs = solver.add_arcs_with_capacity_and_unit_cost(
        tails.astype(np.int32), heads.astype(np.int32), capacities, costs
    )
    solver.set_nodes_supplies(np.arange(len(supplies), dtype=np.int32), supplies)
    status = solver.solve()
    if status == solver.INFEASIBLE:
        return None
    if status != solver.OPTIMAL:
        raise cpe.SpaceError(f"OR-Tools' flow solver failed with {status.name}")
    return np.asarray(solver.flows(arcs) > 0)


def largest_flow(tails: Ints, heads: Ints, capacities: Ints, source: int, sink: int) -> Any:
    """Return a `SimpleMaxFlow` that has been solved, to read its value or its cut from."""
    from ortools.graph.python.max_flow import SimpleMaxFlow

    solver = SimpleMaxFlow()
    solver.add_arcs_with_capacity(tails.astype(np.int32), heads.astype(np.int32), capacities)
    solver.solve(source, sink)
    return solver


def cheapest_mates(rows: Ints, columns: Ints, costs: Ints) -> Ints | None:
    """Return each row's column in a cheapest square assignment, or None if the solver fails."""
    from ortools.graph.python.linear_sum_assignment import SimpleLinearSumAssignment

    if len(rows) > _LONG_ARCS:
        check_time()
    solver = SimpleLinearSumAssignment()
    solver.add_arcs_with_cost(rows.astype(np.int32), columns.astype(np.int32), costs)
    if solver.solve() != solver.OPTIMAL:
        return None
    return np.fromiter(map(solver.right_mate, range(solver.num_nodes())), np.int64)
