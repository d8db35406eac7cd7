"""Branch and bound for arm simplicities. docs/explanation/oracle-methods.md gives the argument.

G_i is the least g(U) over the decisions U that flip arm i. Every U that the search meets
lowers the upper bounds of the arms it flips. A search that finds no U with g(U) below some
level raises the arm's lower bound to that level.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cpe.analysis.complexities.bracket import Bracket
from cpe.analysis.complexities.linear_rules import Rules
from cpe.analysis.complexities.nogoods import Nogoods
from cpe.analysis.complexities.ratios import Rival, favouring, measure_rival, steepest_rival
from cpe.core.arrays import Floats, Ints, Mask
from cpe.deadlines import check_time
from cpe.spaces.derived import flip, forcing, respects
from cpe.spaces.oracle import Oracle

PRECISION = 2.0**-40
"""A search does not look for improvements below this part of an upper bound."""

GROWTH = 1.2
"""How far above an arm's lower bound the next search aims."""

TURN = 16
"""The most steps that one arm takes before the most urgent arm is chosen again."""


class BranchAndBound:
    """Narrows a bracket on the simplicities, one oracle step at a time."""

    def __init__(self, oracle: Oracle, rules: Rules | None, means: Floats, bracket: Bracket):
        self._oracle = oracle
        self._rules = rules
        self._means = means
        self._bracket = bracket
        self._best = oracle.argmax(means)
        self._goals = bracket.upper.copy()
        self._nogoods = Nogoods(oracle.size)
        self._running: dict[int, Iterator[bool]] = {}
        self._effort = np.ones(oracle.size)

    def run(self, contest: Mask | None = None) -> None:
        """Work until every G_i is exact, or the contest is decided."""
        while (arms := self._bracket.undecided(contest)).any():
            arm = self._most_urgent(arms.nonzero()[0], contest is not None)
            steps = self._running.setdefault(arm, self._refine(arm, contest is not None))
            for _ in range(TURN):
                self._effort[arm] += 1
                check_time()
                if next(steps, True):
                    break

    def attain(self, arm: int, level: float) -> None:
        """Work on one arm until some decision that flips it has g(U) of at most `level`."""
        for _ in self._refine(arm, contest=True):
            check_time()
            if self._bracket.upper[arm] <= level:
                return

    def _most_urgent(self, arms: Ints, contest: bool) -> int:
        """Return the arm that may lead, or else that leaves most of H open for the effort spent."""
        lower, upper = self._bracket.lower[arms], self._bracket.upper[arms]
        if contest:
            return int(arms[upper.argmax()])
        if not lower.all():
            return int(arms[lower.argmin()])
        least = lower.min()
        open_complexity = (least / lower) ** 2 - (least / upper) ** 2
        return int(arms[(open_complexity / self._effort[arms]).argmax()])

    def _refine(self, arm: int, contest: bool) -> Iterator[bool]:
        """Make one arm exact. After each step, yield whether its bounds have moved."""
        lower, upper = self._bracket.lower, self._bracket.upper
        yield from self._begin(arm)
        while lower[arm] < upper[arm]:
            level = lower[arm] * GROWTH
            if contest or level == lower[arm] or level * GROWTH**0.5 > upper[arm]:
                level = np.inf
            cells = [np.concatenate(self._flipping(arm))]
            while cells and lower[arm] < (level := min(level, self._goals[arm])):
                before = upper[arm]
                cells += self._branch(cells.pop(), level)
                yield bool(upper[arm] < before)
            self._raise(arm, level)
            yield True

    def _flipping(self, arm: int) -> tuple[Mask, Mask]:
        return flip(self._best, arm, *forcing(self._oracle.size, None, None))

    def _begin(self, arm: int) -> Iterator[bool]:
        """Bound an arm by Chen's witness, and by the decision least steep from the best one."""
        witness = self._oracle.argmax_forced(self._means, *self._flipping(arm))
        if witness is None:
            self._bracket.lower[arm] = self._bracket.upper[arm] = np.inf
            return
        self._evaluate(witness)
        yield True
        flattest = steepest_rival(
            self._oracle, self._means, self._best, *self._flipping(arm), start=witness
        )
        assert flattest is not None
        self._raise(arm, -flattest.simplicity)
        yield True

    def _raise(self, arm: int, level: float) -> None:
        lower, upper = self._bracket.lower, self._bracket.upper
        level = max(level, lower[arm])
        lower[arm] = upper[arm] if level >= self._goals[arm] else level

    def _evaluate(self, decision: Mask) -> Rival:
        """Find g(U), and lower the upper bound of every arm that U flips."""
        lower = self._bracket.lower
        rival = steepest_rival(self._oracle, self._means, decision, start=self._best)
        assert rival is not None
        steepest = max(rival.simplicity, 0.0)
        improved = self._bracket.cap(decision != self._best, steepest, decision)
        if improved.any():
            self._goals[improved] = steepest * (1 - PRECISION) - rival.rounding
            lower[improved & (lower >= self._goals)] = steepest
        return rival

    def _branch(self, cell: Mask, level: float) -> list[Mask]:
        """Return the parts of a cell that may still hold a U with g(U) below `level`."""
        size, best = self._oracle.size, self._best
        include, exclude = cell[:size], cell[size:]
        too_simple = self._bracket.lower >= level
        include |= too_simple & best
        exclude |= too_simple & ~best
        if self._rules:
            exclude |= self._rules.shut_out(include)
        nogoods = self._nogoods.tighten(cell, level)
        decision = None if nogoods is None else self._surviving(best, cell, level)
        if nogoods is None or decision is None:
            return []
        literals = self._nogoods.violated(nogoods, cell, decision)
        if literals is None:
            rival = self._evaluate(decision)
            if rival.simplicity < level:
                return [cell]
            if self._rules is None:
                return self._halve(cell, level, decision, rival.mask)
            literals = self._nogood(self._rules, decision, rival.mask)
            self._nogoods.add(literals, rival.simplicity)
            literals = literals[~cell[literals]]
        literals = self._nogoods.busiest_first(nogoods, cell, literals)
        parts = []
        for literal, opposite in zip(literals, self._nogoods.opposite(literals), strict=True):
            parts.append(cell.copy())
            parts[-1][opposite] = cell[literal] = True
        return parts

    def _surviving(self, rival: Mask, cell: Mask, level: float) -> Mask | None:
        """Return a U of the cell that is `rival`, or on which it gains less than `level` an arm."""
        size = self._oracle.size
        if respects(rival, cell[:size], cell[size:]):
            return rival
        weights = favouring(self._means, rival, -level)
        decision = self._oracle.argmax_forced(weights, cell[:size], cell[size:])
        if decision is None or measure_rival(self._means, decision, rival).simplicity >= level:
            return None
        return decision

    def _nogood(self, rules: Rules, decision: Mask, rival: Mask) -> Ints:
        """Return the literals of `decision` that allow the exchange, less those they imply."""
        enabling = rules.enabling(decision, rival)
        held = enabling & decision
        absent = enabling & ~decision & ~rules.shut_out(held)
        if absent.any():
            other = self._oracle.argmax_forced(absent.astype(float), held, np.zeros_like(held))
            if other is not None and not (other & absent).any():
                absent[:] = False
        return np.flatnonzero(np.concatenate([held, absent]))

    def _halve(self, cell: Mask, level: float, decision: Mask, rival: Mask) -> list[Mask]:
        """Drop a cell that `rival` beats throughout, or else split it on one arm."""
        other = self._surviving(rival, cell, level)
        if other is None:
            return []
        differs = other != decision
        exchanged = differs & (rival != decision)
        arm = int((exchanged if exchanged.any() else differs).argmax())
        size = self._oracle.size
        return [
            np.concatenate(flip(side, arm, cell[:size], cell[size:])) for side in (other, decision)
        ]
