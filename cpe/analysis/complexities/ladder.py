"""Bounds on all simplicities at once, level by level.

docs/explanation/oracle-methods.md gives the argument.

At level λ every mean is tilted by λ against the best decision. An arm has G_i ≥ λ if no decision
that flips it then leads the best one, and G_i ≤ λ if the decision that leads most flips it.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cpe.analysis.complexities.bracket import Bracket, rounding_in
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.linear_rules import Rules
from cpe.analysis.complexities.ratios import favouring, steepest_rival
from cpe.core.arrays import Floats, Mask

RUNG = 1.25
"""The ratio between neighbouring levels."""

STRIDE = 2.0
"""The same for the first climb, which is made without bounds in bulk."""

WORTHWHILE = 0.01
"""A level or a sweep helps if it lowers the bound on H by this part."""

PATIENCE = 2
"""The sweeps end after this many in a row that do not help."""

FENCES = 20
"""The times that the fences of one level may move."""

_GOLDEN = (5**0.5 - 1) / 2
"""Each sweep is shifted by this part of a rung, so that its levels fall between earlier ones."""

_LOWEST = 2.0**-10
"""No level is below this part of the median lower bound."""

_ABOVE = 1 + 2.0**-20
"""Upper bounds are a little loose, so that only a pair that was measured makes an arm exact."""


class Ladder:
    """Narrows a bracket in few calls, however many arms there are."""

    def __init__(self, facts: SpaceFacts, means: Floats, bracket: Bracket) -> None:
        self._facts, self._oracle, self._means = facts, facts.oracle, means
        self._bracket, self._lower, self._upper = bracket, bracket.lower, bracket.upper
        self._noise = rounding_in(means)
        # A change of this much can bring all means to 0, so no finite G_i is higher.
        self._top = float(np.abs(means).max(initial=0.0))
        self._generator = np.random.default_rng(0)

    @cached_property
    def _best(self) -> Mask:
        return self._oracle.argmax(self._means)

    def begin(self) -> None:
        """Raise every bound to the least G_i, which is how steeply the best decision leads."""
        flattest = steepest_rival(self._oracle, self._means, self._best)
        if flattest is None:
            self._lower[:] = self._upper[:] = np.inf
            return
        least = max(-flattest.simplicity, 0.0)
        self._cap(flattest.mask, least)
        np.maximum(self._lower, (least - self._noise) * (least > 2 * self._noise), out=self._lower)

    def run(self) -> None:
        """Climb, and then sweep, until that no longer helps."""
        if self._oracle.bounds_in_bulk:
            self.climb_in_bulk()
        else:
            self._climb()
        if not self._oracle.provides("flip_costs") or self._facts.rules:
            self._sweep()

    def climb_in_bulk(self) -> None:
        """Bound all arms at each level in one call.

        An arm's excess at level λ is the most of λ|U⊕U*| − (μ* − μ_U) over the U that flip it.
        That is convex in λ, so a chord between two levels crosses zero below it.
        """
        best, lower, nothing = self._best, self._lower, np.zeros_like(self._best)
        level, last_level, last_excess = self._bottom(), 0.0, np.zeros(len(best))
        rising = np.isfinite(lower)
        while rising.any() and np.isfinite(level):
            weights = favouring(self._means, best, -level)
            inside, outside = self._oracle.value_bounds(weights, nothing, nothing)
            excess = np.where(best, outside, inside) - weights[best].sum()
            excess += rounding_in(weights)
            crossed = rising & (excess >= 0) & (last_excess < 0)
            part = last_excess[crossed] / (last_excess[crossed] - excess[crossed])
            lower[crossed] = np.maximum(lower[crossed], last_level + part * (level - last_level))
            lower[rising & (excess == -np.inf) & np.isinf(self._upper)] = np.inf
            rising &= (excess < 0) & np.isfinite(excess)
            lower[rising] = np.maximum(lower[rising], level)
            last_level, last_excess = level, excess
            level = max(level * RUNG, lower[rising].min(initial=np.inf))

    def _climb(self) -> None:
        """Go up the levels in strides, while they prove anything."""
        level = max(self._bottom(), self._quantile(0.5))
        while (level := level * STRIDE) < self._top:
            before = np.count_nonzero(self._lower >= level)
            self._prove(level, self._lower >= level / STRIDE**2)
            if np.count_nonzero(self._lower >= level) == before:
                return

    def _sweep(self) -> None:
        """Go down the levels again and again. Arms that are proven shrink the lower solves."""
        turn = idle = 0
        while idle < PATIENCE:
            bottom, level = self._bottom(), self._quantile(0.75) * RUNG ** (2 + turn * _GOLDEN % 1)
            if not np.isfinite(bottom + level):
                return
            before, level = self._total(bottom), min(level, self._top)
            while (level := level / RUNG) > bottom:
                if self._total(bottom, level) < self._total(bottom) * (1 - WORTHWHILE):
                    # Two arms that flip together can only be proven in different turns.
                    draws = self._generator.random(len(self._best))
                    self._prove(level, draws < 0.5 ** (turn % 3))
            helped = self._total(bottom) < before * (1 - WORTHWHILE)
            turn, idle = turn + 1, 0 if helped else idle + 1

    def _quantile(self, part: float) -> float:
        levels = self._lower[self._lower < self._upper]
        return float(np.quantile(levels, part)) if levels.size else np.inf

    def _total(self, bottom: float, level: float = 0.0) -> float:
        """Return the bound on H, in units of its largest term, if `level` proved all it can."""
        floors = np.where(self._upper > level, np.maximum(self._lower, level), self._lower)
        return float(((bottom / np.maximum(floors, bottom)) ** 2).sum())

    def _bottom(self) -> float:
        """Return the lowest level that is worth a solve, or infinity if there is none."""
        levels = self._lower[np.isfinite(self._lower) & (self._lower > 0)]
        if not levels.size:
            return np.inf
        # Below the least normal float, a rung could round to the one before it.
        return float(max(levels.min(), np.median(levels) * _LOWEST, np.finfo(float).tiny))

    def _cap(self, decision: Mask, level: float) -> None:
        """Bound the arms that a decision flips, given that it is best when tilted by `level`."""
        self._bracket.cap(decision != self._best, level * _ABOVE + 2 * self._noise, decision)

    def _forcing(self, level: float) -> tuple[Mask, Mask]:
        """Hold still the arms that no decision U with g(U) below `level` flips."""
        proven = self._lower >= level
        return proven & self._best, proven & ~self._best

    def _prove(self, level: float, arms: Mask) -> None:
        """Prove the level for arms whose flip costs more than the rivals around them gain."""
        best, weights = self._best, favouring(self._means, self._best, -level)
        leading = self._oracle.argmax_forced(weights, *self._forcing(level))
        assert leading is not None, "the best decision respects the forcing"
        self._cap(leading, level)
        gains, noise = weights * (leading - 1.0 * best), rounding_in(weights)
        if rules := self._facts.rules:
            self._lower[self._fenced_off(rules, level, weights, leading, noise)] = level
        for side in (~best, best):
            straddling = (self._lower < level) & (self._upper > level)
            hopeful = arms & side & straddling & (leading == best)
            costs = (max(gains.sum(), 0.0) + noise) * hopeful
            more, _ = self._oracle.costly_flips(weights, leading, costs, *self._forcing(level))
            self._lower[more] = level

    def _fenced_off(
        self, rules: Rules, level: float, weights: Floats, leading: Mask, noise: float
    ) -> Mask:
        """Fence in each group of arms that gains, and return the open arms outside all fences.

        An arm on a fence is paid that group's gain for flipping. If none takes it, no exchange
        that reaches outside can gain. Those that do take it move the fence outward.
        """
        best, free = self._best, self._lower < level
        inside, gains = leading != best, weights * (leading - 1.0 * best)
        for _ in range(FENCES):
            by_arm, by_rule = rules.linked_groups(inside)
            payments = np.bincount(by_arm, gains, len(by_arm) + len(by_rule)).clip(0)[by_rule]
            paid = (rules.sum_by_arm(payments) + noise) * (free & ~inside)
            with_payments = weights + np.where(best, -paid, paid)
            taker = self._oracle.argmax_forced(with_payments, *self._forcing(level))
            assert taker is not None, "the best decision respects the forcing"
            if not ((taker != best) & ~inside).any():
                return np.asarray(free & ~inside)
            inside |= taker != best
        return np.zeros_like(free)
