"""Upper bounds on paths' totals in any network, from a Lagrangian relaxation.

A path is a unit flow over arcs that also obeys some inequalities. With any non-negative price
on each inequality and any potential on each node, a path's cost is at least a constant plus
its reduced cost. A linear program only chooses good prices: the bounds hold whatever it says.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cpe import Floats, Ints, Mask
from cpe_spaces.paths.network import Network
from cpe_spaces.paths.shortest import dijkstra

_ROUNDING = 1e-12


def value_bounds(
    network: Network, weights: Floats, include: Mask, exclude: Mask
) -> tuple[Floats, Floats]:
    """Return upper bounds on the best total with each edge, and without it."""
    inside, outside = np.full((2, network.size), np.inf)
    open_arcs = ~exclude[network.arcs[0]]
    edges, tails, heads = (part[open_arcs] for part in network.arcs)
    if not open_arcs.any():
        return -inside, -outside
    scale = math.ldexp(1.0, math.frexp(np.abs(weights[edges]).max())[1])
    floor, costs = _priced(network, (edges, tails, heads), -weights[edges] / scale, include)
    nodes, source, target = network.nodes, network.source, network.target
    before, steps = dijkstra(nodes, tails, heads, costs, source, target)
    after = dijkstra(nodes, heads, tails, costs, target, source)[0]
    np.minimum.at(inside, edges, before[tails] + costs + after[heads])
    outside[:] = before[target]
    for edge in edges[steps]:
        without = np.where(edges == edge, np.inf, costs)
        outside[edge] = dijkstra(nodes, tails, heads, without, source, target)[0][target]
    outside[include] = np.inf
    return -scale * (floor + inside), -scale * (floor + outside)


def _priced(
    network: Network, arcs: tuple[Ints, Ints, Ints], costs: Floats, include: Mask
) -> tuple[float, Floats]:
    """Return a constant and non-negative arc costs that understate every allowed path's cost."""
    if not include.any() and costs.min() >= 0:
        return 0.0, costs
    from scipy.optimize import linprog

    edges, tails, heads = arcs
    leaving, entering = _rows(tails, network.nodes), _rows(heads, network.nodes)
    supply = np.zeros(network.nodes)
    supply[[network.source, network.target]] = 1, -1
    rows, limits = _inequalities(network, edges, entering, include)
    # Missing a forced edge is allowed at a high price, so that the program has a solution.
    penalty = 2.0 * network.nodes
    steep = costs - penalty * include[edges]
    solved = linprog(steep, rows, limits, leaving - entering, supply, method="highs-ds")
    floor = penalty * float(include.sum())
    if solved.status == 0:
        prices, potentials = np.maximum(-solved.ineqlin.marginals, 0), solved.eqlin.marginals
        steep = steep + rows.T @ prices - potentials[tails] + potentials[heads]
        floor += float(potentials @ supply - prices @ limits)
    floor += float(np.minimum(steep, 0).sum()) - _ROUNDING * penalty * (1 + float(include.sum()))
    return floor, np.maximum(steep, 0)


def _inequalities(
    network: Network, edges: Ints, entering: Any, include: Mask
) -> tuple[Any, Floats]:
    """A path enters a node at most once, and uses an edge only if it enters both its ends.

    The second kind stops an undirected edge from being run there and back as a short cycle.
    """
    from scipy.sparse import vstack

    rows, limits = [entering], [np.ones(network.nodes)]
    if not network.directed:
        using = _rows(edges, network.size)
        for ends in (network.tails, network.heads):
            rows.append(using - entering[ends])
            limits.append((ends == network.source).astype(float))
    return vstack(rows), np.concatenate(limits)


def _rows(owners: Ints, size: int) -> Any:
    """Return the sparse matrix whose rows add up the arcs of each owner."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (size, len(owners)))
