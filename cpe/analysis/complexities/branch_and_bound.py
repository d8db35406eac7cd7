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


LONGEST = 8
"""Longer nogoods seldom apply twice, and are not kept."""

CAPACITY = 8_000
"""The nogoods that are kept. A new one then replaces the oldest."""


class Nogoods:
    """Sets of literals, each with a floor on g(U) for every U that meets them all.

    Literal i says that arm i is in, and literal K + i that it is out. A cell is a mask of
    the literals that are forced.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._literals = np.zeros((LONGEST, CAPACITY), np.int64)
        self._floors = np.zeros(CAPACITY)
        self._added = 0

    def add(self, literals: Ints, floor: float) -> None:
        """Keep a nogood. Its column is padded with a literal that always holds."""
        if len(literals) <= LONGEST:
            at = self._added % CAPACITY
            self._literals[:, at] = 2 * self._size
            self._literals[: len(literals), at] = literals
            self._floors[at] = floor
            self._added += 1

    def opposite(self, literals: Ints) -> Ints:
        """Return the negations."""
        return (literals + self._size) % (2 * self._size)

    def tighten(self, cell: Mask, level: float) -> Ints | None:
        """Force in `cell` what g(U) < `level` implies.

        Returns:
            The nogoods that still apply, as columns; or None if no such U is in the cell.
        """
        size, kept = self._size, min(self._added, CAPACITY)
        nogoods = self._literals[:, :kept]
        applies: Mask | np.bool_ = self._floors[:kept] >= level
        # A literal counts 0 if it is forced, 1 if it is open, and more if it cannot hold.
        counts = np.zeros(2 * size + 1, np.uint8)
        while not (cell[:size] & cell[size:]).any():
            counts[:-1] = ~cell
            counts[:size][cell[size:]] = counts[size:-1][cell[:size]] = LONGEST + 1
            unmet = counts.take(nogoods).sum(axis=0, dtype=np.uint8)
            alive = applies & (unmet <= LONGEST)
            nogoods, unmet, applies = nogoods.compress(alive, axis=1), unmet[alive], np.True_
            if not unmet.all():
                break
            last = nogoods.compress(unmet == 1, axis=1)
            if not last.size:
                return nogoods
            cell[self.opposite(last[counts.take(last) == 1])] = True
        return None

    def violated(self, nogoods: Ints, cell: Mask, decision: Mask) -> Ints | None:
        """Return the open literals of a nogood that `decision` meets: as few as can be."""
        met = np.concatenate([decision, ~decision, [True]]).take(nogoods).all(axis=0)
        if not met.any():
            return None
        nogoods = nogoods.compress(met, axis=1)
        unforced = np.append(~cell, False).take(nogoods)
        at = unforced.sum(axis=0).argmin()
        return np.asarray(nogoods[unforced[:, at], at])

    def busiest_first(self, nogoods: Ints, cell: Mask, literals: Ints) -> Ints:
        """Order literals by how much forcing them would imply, which makes the best branches."""
        unforced = np.append(~cell, False).take(nogoods)
        nearly_met = nogoods.compress(unforced.sum(axis=0, dtype=np.uint8) == 2, axis=1)
        uses = np.bincount(nearly_met.ravel(), minlength=len(cell))
        return literals[np.argsort(-uses[literals], kind="stable")]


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
        flipping = flip(self._best, arm, *forcing(self._oracle.size, None, None))
        if (witness := self._oracle.argmax_forced(self._means, *flipping)) is None:
            lower[arm] = upper[arm] = np.inf
            return
        self._evaluate(witness)
        yield True
        while lower[arm] < upper[arm]:
            level = lower[arm] * GROWTH
            if contest or level == lower[arm] or level * GROWTH**0.5 > upper[arm]:
                level = np.inf
            cells = [np.concatenate(flipping)]
            while cells and lower[arm] < (level := min(level, self._goals[arm])):
                before = upper[arm]
                cells += self._branch(cells.pop(), level)
                yield bool(upper[arm] < before)
            level = max(level, lower[arm])
            lower[arm] = upper[arm] if level >= self._goals[arm] else level
            yield True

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
        best, too_simple = self._best, self._bracket.lower >= level
        cell |= np.concatenate([too_simple & best, too_simple & ~best])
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
