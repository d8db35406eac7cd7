"""The best decision other than the answer, from few queries."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.labels import Decision
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.spaces import derived
from cpe.spaces.oracle import FEW_ARMS, Oracle

SEARCH_SECONDS = 2.0
"""The seconds that a search may add to showing a result."""

_HEURISTIC_FLIPS = 32
"""Where an exact solve is expensive, only this many of the most promising arms are flipped."""


@dataclass(frozen=True)
class RunnerUp:
    """The nearest other decision, by the estimates.

    Attributes:
        decision: Its arms.
        removed: The answer's arms that it lacks.
        added: The arms that it has in their place.
        gap: By how much its estimated total trails the answer's. It is negative if it is ahead,
            as it can be within a tolerance.
        interval: The low and high end for the true gap, or None without a noise model.
        value: Its estimated total, or None if one of its arms has no value.
        exact: Whether no other decision is nearer. A large space may allow only a short search.
    """

    decision: Decision
    removed: Decision
    added: Decision
    gap: float
    interval: tuple[float, float] | None
    value: float | None
    exact: bool


def nearest_other(oracle: Oracle, weights: Floats, decision: Mask) -> tuple[Mask | None, bool]:
    """Return the best decision but this one, if any is found, and whether it is proven so."""
    search = _FlipSearch(oracle, weights, decision)
    leader = oracle.good_leader(weights) if search.heuristic else oracle.argmax(weights)
    search.offer(leader)
    if search.rival is not None and not search.heuristic:
        return search.rival, True
    # The first rival is sought with no deadline, since the run has made many such solves.
    while search.rival is None and search.flip_next():
        pass
    with suppress(OutOfTimeError), Deadline(SEARCH_SECONDS).in_force():
        while search.flip_next():
            search.rule_out_in_bulk()
        return search.rival, not search.heuristic
    return search.rival, False


class _FlipSearch:
    """Every other decision flips some arm. So flip each, unless a bound says that it costs more."""

    def __init__(self, oracle: Oracle, weights: Floats, decision: Mask) -> None:
        self.oracle, self.weights, self.decision = oracle, weights, decision
        self.heuristic = oracle.exact_is_slow and oracle.size > FEW_ARMS
        self.rival: Mask | None = None
        self.gap, self.flips = np.inf, 0
        self.nothing = np.zeros_like(decision)
        # What flipping each arm costs at least; infinite once the arm is dealt with.
        self.floors = np.zeros(oracle.size)
        if oracle.bounds_in_bulk:
            inside, outside = oracle.value_bounds(weights, self.nothing, self.nothing)
            self.floors = weights[decision].sum() - np.where(decision, outside, inside)

    def offer(self, other: Mask | None) -> None:
        if other is not None and (other != self.decision).any():
            gap = derived.lead(self.weights, self.decision, other)
            if gap < self.gap:
                self.rival, self.gap = other, gap

    def flip_next(self) -> bool:
        """Flip the most promising arm, or return False if none can give a nearer rival."""
        hopeful = np.flatnonzero(self.floors < self.gap)
        if not len(hopeful) or (self.heuristic and self.flips == _HEURISTIC_FLIPS):
            return False
        # Among equals, a part of the nearest rival's swap is likely to be nearer still.
        likely = self.decision if self.rival is None else self.rival != self.decision
        arm = int(hopeful[np.lexsort((~likely[hopeful], self.floors[hopeful]))[0]])
        solve = self.oracle.good_decision if self.heuristic else self.oracle.argmax_forced
        self.offer(solve(self.weights, *derived.flip(self.decision, arm, *[self.nothing] * 2)))
        self.floors[arm], self.flips = np.inf, self.flips + 1
        return True

    def rule_out_in_bulk(self) -> None:
        """Rule out many arms in a few solves, each time that the number of flips has doubled."""
        if self.heuristic or self.oracle.provides("flip_costs") or self.flips.bit_count() > 1:
            return
        levels = np.where(self.floors < self.gap, self.gap, 0.0)
        proven, others = self.oracle.costly_flips(self.weights, self.decision, levels)
        self.floors[proven] = np.inf
        for other in others:
            self.offer(other)
