"""The best decision within limits: branch and bound, with Lagrange multipliers for the bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cpe import sat
from cpe.core.arrays import Floats, Mask
from cpe.deadlines import check_time
from cpe.sat.formulation import Formulation
from cpe.spaces import derived
from cpe.spaces.base import Solver, in_bulk
from cpe.spaces.limits.caps import PriceCap

SOLVER_ERROR = 2.0**-30
"""How far a solver's total may be from the best, as a share of the weights' summed sizes."""

_PASSES = 3  # over the multipliers, when there are several limits
_MOST_STEPS = 40  # of the search for one multiplier
_LARGEST_MULTIPLIER = 1e100  # so that the tilted weights cannot overflow
_NODES_OF_A_DIVE = 2  # for a good decision under a forcing
_NODES_BEFORE_SOLVER = 32
_NODES_BEFORE_WEAK_SOLVER = 512  # CP-SAT is slow on a model that is not linear


@dataclass(frozen=True, eq=False)
class _Node:
    """The decisions under a forcing, of which none within the limits beats `top`.

    Attributes:
        tilted: The weights less the multipliers times the prices.
        constant: What to add to a total of those, to bound the total of the weights.
        top: The largest such sum.
        doubtful: Arms to branch on.
    """

    include: Mask
    exclude: Mask
    tilted: Floats
    constant: float
    top: float
    doubtful: Mask


class LagrangianSearch:
    """One query. Its weights have a size of at most 1.

    Attributes:
        known: The best decision within the limits, and above `floor`, that has been seen.
    """

    def __init__(
        self, base: Solver, limits: Sequence[PriceCap], weights: Floats, floor: float = -math.inf
    ) -> None:
        self._base, self._limits, self._weights = base, limits, weights
        self.known: Mask | None = None
        self._floor = self._total = floor
        self._in_bulk = in_bulk(base)

    def best(self, include: Mask, exclude: Mask, solver: Formulation | None) -> Mask | None:
        """Return a best decision, or None. A `solver` takes over if the search is not short."""
        if (root := self._relax(include, exclude)) is None:
            return self.known
        for nodes, _ in enumerate(self._explore(root)):
            if not solver or nodes < _NODES_BEFORE_SOLVER:
                continue
            if solver.relaxation or nodes >= _NODES_BEFORE_WEAK_SOLVER:
                bounds = self._sides(root)
                return solver.best_within(bounds, self._weights, include, exclude, self.known)
        return self.known

    def good(self, include: Mask, exclude: Mask) -> Mask | None:
        """Return the best decision that a short search meets, or None. It may not be best."""
        nodes = _NODES_OF_A_DIVE if (include | exclude).any() else _NODES_BEFORE_SOLVER
        if (root := self._relax(include, exclude)) is not None:
            list(islice(self._explore(root), nodes + 1))
        return self.known

    def bounds(self, include: Mask, exclude: Mask) -> tuple[Floats, Floats]:
        """Return upper bounds on the best total with each arm, and without it."""
        if (root := self._relax(include, exclude)) is not None:
            return self._sides(root)
        if self.known is None:
            return np.full(len(include), -np.inf), np.full(len(include), -np.inf)
        return self._base.value_bounds(self._weights.copy(), include.copy(), exclude.copy())

    def _sides(self, node: _Node) -> tuple[Floats, Floats]:
        if not self._in_bulk:
            return np.full(len(node.tilted), node.top), np.full(len(node.tilted), node.top)
        query = node.tilted.copy(), node.include.copy(), node.exclude.copy()
        inside, outside = self._base.value_bounds(*query)
        return np.add(inside, node.constant), np.add(outside, node.constant)

    def _explore(self, root: _Node) -> Iterator[_Node]:
        """Search depth first, and yield each node before it is split."""
        # Totals differ by whole steps, so a bound less than a step ahead offers nothing better.
        largest, whole = np.abs(self._weights).max(), sat.to_integers(self._weights, 2**62)
        step = largest * np.gcd.reduce(whole) / np.abs(whole).max() if largest else 1.0
        if self.known is None and math.isfinite(self._floor):
            self._total = self._floor - self._floor % step
        pending = [root]
        while pending:
            if (node := pending.pop()).top >= self._total + step:
                yield node
                check_time()
                children = [self._relax(*forcing) for forcing in self._branches(node)]
                pending += sorted(filter(None, children), key=lambda child: child.top)

    def _branches(self, node: _Node) -> list[tuple[Mask, Mask]]:
        """Fix the arms whose other side cannot win, and then split on one that is in doubt."""
        include, exclude = node.include, node.exclude
        if self._total > -math.inf and self._in_bulk:
            inside, outside = self._sides(node)
            include, exclude = include | (outside < self._total), exclude | (inside < self._total)
            if (include & exclude).any():
                return []
        doubtful = np.flatnonzero(node.doubtful > (include | exclude))
        if not len(doubtful):
            return [(include, exclude)]
        sizes = sum(np.abs(limit.prices[doubtful]) for limit in self._limits)
        arm = np.arange(len(include)) == doubtful[np.argmax(sizes)]
        return [(include | arm, exclude), (include, exclude | arm)]

    def _relax(self, include: Mask, exclude: Mask) -> _Node | None:
        """Bound the decisions under a forcing, or return None if none can beat the known one."""
        free = ~(include | exclude)
        clash = (include & exclude).any()
        leader = None if clash else self._solve(self._weights, include, exclude)
        if leader is None or all(limit.holds(leader) for limit in self._limits):
            return None
        broken = next(limit for limit in self._limits if not limit.holds(leader))
        doubtful = free & broken.priced()
        if not doubtful.any():
            return None
        multipliers = dict.fromkeys(self._limits, 0.0)
        tilted = self._weights
        for limit in [*self._limits] * (_PASSES if len(self._limits) > 1 else 1):
            if not multipliers[limit] and limit.holds(leader):
                continue
            others = self._tilted({**multipliers, limit: 0.0})
            over = self._solve(others, include, exclude) if multipliers[limit] else leader
            assert over is not None
            if (found := self._multiplier(limit, others, over, include, exclude)) is None:
                return None
            multipliers[limit], leader, swing = found
            tilted = self._tilted(multipliers)
            doubtful = swing if swing.any() else doubtful
        sizes = np.abs(self._weights[~exclude]).sum()
        constant = 0.0
        for limit, multiplier in multipliers.items():
            constant += multiplier * limit.cap
            sizes += multiplier * (np.abs(limit.prices[~exclude]).sum() + abs(limit.cap))
        constant += SOLVER_ERROR * sizes + (tilted * include).sum()
        tilted = tilted * free
        return _Node(include, exclude, tilted, constant, constant + tilted[leader].sum(), doubtful)

    def _multiplier(
        self, limit: PriceCap, weights: Floats, over: Mask, include: Mask, exclude: Mask
    ) -> tuple[float, Mask, Mask] | None:
        """Find the multiplier at which a decision over the limit ties with one within it.

        Returns:
            The multiplier, a best decision for the weights that it tilts, and the arms on which
            those two differ; or None if no decision is within the limit.
        """
        nothing = np.zeros_like(over)
        if limit.holds(over):
            return 0.0, over, nothing
        prices, under = limit.prices, self._solve(-limit.prices, include, exclude)
        assert under is not None
        if not limit.holds(under):
            doubt = SOLVER_ERROR * (np.abs(prices[~exclude]).sum() + abs(limit.cap))
            return None if prices[under].sum() > limit.cap + doubt else (0.0, over, nothing)
        multiplier, leader = 0.0, over
        for _ in range(_MOST_STEPS):
            gain, price = derived.lead(weights, over, under), derived.lead(prices, over, under)
            if not 0 < gain < price * _LARGEST_MULTIPLIER:
                break
            multiplier = gain / price
            tilted = weights - multiplier * prices
            found = self._solve(tilted, include, exclude)
            assert found is not None
            leader = found
            if derived.lead(tilted, leader, over) <= SOLVER_ERROR * gain:
                break
            over, under = (over, leader) if limit.holds(leader) else (leader, under)
        return multiplier, leader, over ^ under

    def _tilted(self, multipliers: dict[PriceCap, float]) -> Floats:
        return self._weights - sum(factor * limit.prices for limit, factor in multipliers.items())

    def _solve(self, weights: Floats, include: Mask, exclude: Mask) -> Mask | None:
        """Ask the base, and keep its answer if that is the best within the limits so far."""
        free = np.where(include | exclude, 0.0, weights)
        found = self._base.argmax_forced(free, include.copy(), exclude.copy())
        if found is None:
            return None
        found = np.array(found, bool)
        if self.known is None:
            better = math.fsum(self._weights[found].tolist()) > self._floor
        else:
            better = _beats(self._weights, found, self.known)
        if better and all(limit.holds(found) for limit in self._limits):
            self.known, self._total = found, float(self._weights[found].sum())
        return found


def _beats(weights: Floats, first: Mask, second: Mask) -> bool:
    return math.fsum([*weights[first > second].tolist(), *(-weights[second > first]).tolist()]) > 0
