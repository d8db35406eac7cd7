"""Paths through OR-Tools: its flow solver where a flow is a path, else CP-SAT."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cpe import Floats, Mask, TooLargeError, sat
from cpe.deadlines import check_time
from cpe_spaces.common.flows import cheapest_flow, cost_bits
from cpe_spaces.paths.network import Network

MAX_SECONDS = 60.0
_TRUSTED_BITS = 46  # a path whose rounded costs add up to this size has lost few digits


def best_flow(network: Network, weights: Floats, acyclic: bool) -> tuple[Mask, bool]:
    """Solve a network that is acyclic or has no positive weight, with the weights rounded.

    Returns:
        A best path, and whether that rounding is as small as a sum of floats would make.
    """
    edges, tails, heads = network.arcs
    supplies = np.zeros(network.nodes, np.int64)
    supplies[network.source], supplies[network.target] = 1, -1
    costs = sat.to_integers(-weights, 2 ** cost_bits(network.nodes))
    used = cheapest_flow(tails, heads, costs[edges], supplies)
    assert used is not None, "the target is within reach"
    path = used if acyclic else network.path_within(network.mask(edges[used]))
    return path, math.fsum(map(abs, costs[path].tolist())) >= 2**_TRUSTED_BITS


def best_circuit(network: Network, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
    """Return a best path that respects the forcing, or None, for any weights."""
    model, part, path = sat.new_model(), network.part(~exclude), ~exclude
    chosen = [model.new_bool_var(f"edge{edge}") for edge in range(part.size)]
    formulate(part, model, chosen)
    model.add_bool_and([chosen[edge] for edge in np.flatnonzero(include[path])])
    try:
        best = sat.maximize(
            model, chosen, weights[path], linearization_level=2, time_limit=MAX_SECONDS
        )
    except TooLargeError as error:
        check_time()
        raise TooLargeError(
            f"no best path among {part.size:,} edges was proven in {MAX_SECONDS:g} s: with "
            "cycles, negative costs and forced edges make the search NP-hard. Drop the edges "
            "that no good route uses, or direct them toward the target so that no cycle is left"
        ) from error
    if best is None:
        return None
    path[~exclude] = best
    return path


def formulate(network: Network, model: Any, chosen: Sequence[Any], acyclic: bool = False) -> None:
    """Make the chosen edges a path: a unit flow, or a circuit that returns from the target."""
    if acyclic:
        for node, sides in enumerate(zip(network.exits, network.entries, strict=True)):
            leaving, entering = (sum(chosen[edge] for edge, _ in side) for side in sides)
            model.add(leaving - entering == (node == network.source) - (node == network.target))
        return
    arcs = [(network.target, network.source, model.new_constant(1))]
    ways: list[list[Any]] = [[] for _ in chosen]
    for node, exits in enumerate(network.exits):
        for edge, following in exits:
            ways[edge].append(chosen[edge] if network.directed else model.new_bool_var(""))
            arcs.append((node, following, ways[edge][-1]))
        if node not in (network.source, network.target):
            arcs.append((node, node, model.new_bool_var("")))
    model.add_circuit(arcs)
    if not network.directed:
        for held, steps in zip(chosen, ways, strict=True):
            model.add(sum(steps) == held)
