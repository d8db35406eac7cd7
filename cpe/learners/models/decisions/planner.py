"""Which decisions the next round should pull. A heuristic: no guarantee rests on it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.decisions.records import PartRecord, Record
from cpe.learners.models.decisions.tally import distinct, gram, measured, with_constant
from cpe.learners.planning.allocation import MOST_RIVALS, Plan, Planner, whole_pulls
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import PLANS, GapRule
from cpe.spaces.derived import flip

_FAINT = 1e-4
"""While whole pulls are handed out, this part of the ideal ones keeps all variances finite."""

_DIRECTIONS_A_PULL = 12
"""Whole pulls are handed out in groups: one, and one more for every so many directions."""


_WITNESSES = 8
"""The arms a round whose nearest rival is looked up again."""

_PERTURBATIONS = np.array([1.0, 2.0, 2.0, 3.0])[:, None]
"""More rivals are the best decisions for means that are off by so many standard errors."""

_POOL_AN_ESSENTIAL, _SPARE_POOL = 4, 20
_LEAST_SEARCHES, _MOST_MISSES = 2, 2
_STEPS, _FULL_EFFORT = 10, 150
"""The updates of the shares. With more essential decisions than this, they and the pool shrink."""

_FAINTEST = 1e-3
"""The least weight that an old row starts from, as a part of an even share."""


class Loads(ABC):
    """Each rival's load, its variance over its gap squared, as a function of a pool's pulls.

    One more load comes last. It stands for the rivals that are not known.
    """

    @abstractmethod
    def of(self, counts: Floats) -> Floats:
        """Return the loads under `counts`, which the methods below then assume."""

    @abstractmethod
    def gains(self, weights: Floats) -> Floats:
        """Return how fast pulls of each decision of the pool lower the weighted loads."""

    @abstractmethod
    def slopes(self, decision: Mask) -> Floats:
        """Return how the last `gains` would change with each arm, at any decision."""

    def whole(self, counts: Floats, weights: Floats, prices: Floats, price: float) -> Ints:
        """Return whole numbers near `counts`, for at most `price`."""
        return whole_pulls(counts, prices, price)


class TotalLoads(Loads):
    """For totals, the variance of a gap y is y·A⁻¹·y, where A sums each pull's outer product.

    A certificate bounds that by a diagonal, which one badly measured direction spoils, even if no
    near rival takes it. So the last load is the mean over all directions, each with the gap that
    its arms have in their nearest rivals.
    """

    def __init__(self, record: Record, rivals: Rivals, gaps: Floats, pool: Mask) -> None:
        self.open = ~rivals.settled
        rows = with_constant(pool[:, self.open])
        self.basis = measured(rows)
        self.rows = rows @ self.basis
        apart = (rivals.leader - rivals.masks.astype(float))[:, self.open]
        shares = (gaps**2 / np.abs(apart).sum(axis=1))[:, None]
        allowed = np.where(apart, shares, shares.max()).min(axis=0)
        # The differences between decisions are the directions with no part of the constant.
        sides = self.basis[:-1] @ _across(self.basis[-1])
        factor = np.linalg.cholesky(gram(sides, np.maximum(allowed, 1e-12 * allowed.max())))
        others = np.linalg.solve(factor, sides.T).T / np.sqrt(PLANS.slack * len(factor))
        apart = np.vstack([apart / gaps[:, None], others.T])
        self.apart = np.sqrt(record.variances) * (with_constant(apart, 0.0) @ self.basis)
        self.owners = np.minimum(np.arange(len(apart)), len(gaps))

    def of(self, counts: Floats) -> Floats:
        self.solved = self.apart @ self._inverse(counts)
        return np.maximum(np.bincount(self.owners, (self.solved * self.apart).sum(axis=1)), 0.0)

    def gains(self, weights: Floats) -> Floats:
        self.form = gram(self.solved, weights[self.owners])
        gains: Floats = ((self.rows @ self.form) * self.rows).sum(axis=1)
        return np.maximum(gains, 0.0)

    def slopes(self, decision: Mask) -> Floats:
        slopes = np.zeros(len(decision))
        inner = np.append(decision[self.open], 1.0) @ self.basis
        slopes[self.open] = 2 * self.basis[:-1] @ (self.form @ inner)
        return slopes

    def whole(self, counts: Floats, weights: Floats, prices: Floats, price: float) -> Ints:
        """Round down, then add the pulls that lower the weighted loads the most."""
        whole = np.floor(counts * (1 - 1e-12)).astype(np.int64)
        left = price - float(whole @ prices)
        form = gram(self.apart, weights[self.owners])
        form = form / np.trace(form) + _FAINT / len(form) * np.eye(len(form))
        rows, inverse = self.rows, self._inverse(whole + _FAINT * counts)
        solved = rows @ inverse
        reach, leverages = ((solved @ form) * solved).sum(axis=1), (solved * rows).sum(axis=1)
        at_once = 1 + len(form) // _DIRECTIONS_A_PULL
        for _ in range(len(rows)):
            gains = np.where(prices <= left, np.abs(reach) / ((1 + np.abs(leverages)) * prices), -1)
            chosen = np.argsort(-gains, kind="stable")[:at_once]
            if not len(chosen := chosen[prices[chosen].cumsum() <= left]):
                break
            whole[chosen] += 1
            left -= prices[chosen].sum()
            # This is Woodbury's update of the inverse, for the pulls that were chosen.
            steps = inverse @ rows[chosen].T
            sizes, turns = np.linalg.eigh(rows[chosen] @ steps)
            steps = steps @ turns / np.sqrt(1 + np.abs(sizes))
            overlaps, tilts = rows @ steps, form @ steps
            changes = 2 * (rows @ (inverse @ tilts)) - overlaps @ (steps.T @ tilts)
            reach -= (overlaps * changes).sum(axis=1)
            leverages -= (overlaps**2).sum(axis=1)
            inverse -= steps @ steps.T
        return whole

    def _inverse(self, counts: Floats) -> Floats:
        matrix = gram(self.rows, counts)
        inverse: Floats = np.linalg.inv(matrix + 1e-14 * np.trace(matrix) * np.eye(len(matrix)))
        return inverse


class PartLoads(Loads):
    """With a value for each arm, a gap's variance sums those of the arms that the rival flips.

    Unless the values of a pull are independent, their deviations add within the pull. The gains
    treat that as a fixed factor on each rival.
    """

    def __init__(self, record: Record, rivals: Rivals, gaps: Floats, pool: Mask) -> None:
        self.open = ~rivals.settled & pool.any(axis=0)
        self.rows = pool[:, self.open].astype(float)
        self.flips = np.pad(rivals.flips[:, self.open] / gaps[:, None], ((0, 1), (0, 0)))
        self.noise, self.independent = record.variances[self.open], record.independent

    def of(self, counts: Floats) -> Floats:
        self.values = np.maximum(counts @ self.rows, 1e-100)
        loads: Floats = self.flips**2 @ (self.noise / self.values)
        self.factors = np.ones(len(loads))
        if not self.independent:
            used = counts > 0
            shares = self.rows[used] * (np.sqrt(self.noise) / self.values)
            alone = self.flips**2 @ (counts[used] @ shares**2)
            together = (self.flips @ shares.T) ** 2 @ counts[used]
            self.factors = np.maximum(together / np.maximum(alone, 1e-300), 1.0)
        return loads * self.factors

    def gains(self, weights: Floats) -> Floats:
        self.worth = self.noise * ((weights * self.factors) @ self.flips**2) / self.values**2
        gains: Floats = self.rows @ self.worth
        return gains

    def slopes(self, decision: Mask) -> Floats:
        slopes = np.zeros(len(decision))
        slopes[self.open] = self.worth
        return slopes


def _across(vector: Floats) -> Floats:
    """Return orthonormal columns that span all that is orthogonal to `vector`."""
    basis: Floats = np.linalg.qr(vector[:, None], mode="complete")[0][:, 1:]
    return basis


@dataclass(frozen=True, eq=False)
class ProbePool:
    """The few decisions, out of very many, that are worth pulling.

    Attributes:
        decisions: One a row.
        shares: The part of a round's price that each should get; 0 for a new one.
    """

    decisions: Mask
    shares: Floats

    @classmethod
    def empty(cls, size: int) -> ProbePool:
        """Return a pool with no decision, for `size` arms."""
        return cls(np.zeros((0, size), bool), np.zeros(0))

    def plus(self, decisions: Mask) -> ProbePool:
        """Return the pool with those of `decisions` that are new."""
        rows = distinct(np.vstack([self.decisions, decisions]))[0]
        return ProbePool(rows, np.pad(self.shares, (0, len(rows) - len(self.shares))))

    def best(self, count: int, among: Mask | None = None) -> ProbePool:
        """Return the `count` decisions with the largest shares, of all or of those `among`."""
        rows = np.arange(len(self.shares)) if among is None else np.flatnonzero(among)
        kept = rows[np.argsort(-self.shares[rows], kind="stable")[:count]]
        return ProbePool(self.decisions[kept], self.shares[kept])


class RoundPlanner(Planner, ABC):
    """Plans a round of whole decisions. A plan's pulls are by row of the pool.

    Attributes:
        pool: The decisions that are worth pulling, with their shares in the last plan.
        prices: The price of a pull of each.
        gaps: The gap that the last plan allows for, to each known rival.
    """

    pool: ProbePool
    prices: Floats
    gaps: Floats

    @abstractmethod
    def counts(self, price: float) -> Ints:
        """Return whole pulls of the pool that follow the last plan, for at most `price`."""


class ProbePlanner(RoundPlanner):
    """Solves the lower bound's allocation over a pool of decisions that the oracle keeps improving.

    Args:
        record: The pulls that may steer. They measure every open difference.
        rivals: The working set, which knows the leader and the settled arms.
        pool: That of the last round.
        essentials: Decisions that compare all the rivals.
    """

    def __init__(self, record: Record, rivals: Rivals, pool: ProbePool, essentials: Mask) -> None:
        unused = np.zeros(len(rivals.leader))
        super().__init__(record.problem, record.outline, unused, rivals)
        self.record, self.essentials = record, essentials
        self.means = record.means
        self.rng = np.random.default_rng([record.problem.seed, record.pulls])
        self.effort = min(_FULL_EFFORT / len(essentials), 1.0)
        self.room = int(_POOL_AN_ESSENTIAL * np.sqrt(self.effort) * len(essentials)) + _SPARE_POOL
        # In a total, a settled arm that varied would be one more unknown.
        self.fixed = rivals.settled & (not isinstance(record, PartRecord))
        agreeing = ~((pool.decisions != self.leader) & self.fixed).any(axis=1)
        self.pool = pool.best(self.room, agreeing).plus(essentials)
        self._find_rivals()

    def plan(self, rule: GapRule, tolerance: float = 0.0) -> Plan:
        rivals = self.rivals
        if rivals.count > MOST_RIVALS:
            clarity = self._planned(rule, tolerance) ** 2 / self._known_errors()
            kept = clarity <= np.partition(clarity, MOST_RIVALS)[MOST_RIVALS]
            # While an arm's nearest rival stands, no time is spent on trying to settle the arm.
            kept[rivals.rows[clarity[rivals.rows] == rivals.least(clarity)[rivals.arms]]] = True
            rivals.keep(kept)
        self.gaps = self._planned(rule, tolerance)
        nearest = rivals.masks[np.argsort(self.gaps, kind="stable")[: len(self.essentials)]]
        self.pool = self.pool.plus(np.vstack([self.leader, nearest]))
        # A few more decisions do little for a pool that is large and full.
        if self.effort > 0.5 or len(self.pool.shares) < self.room:
            self._widen_pool(self._balance())
        self.loads = self._balance()
        by_arm = rivals.least(self.gaps)
        widest = float(by_arm[np.isfinite(by_arm)].max())
        unit = self.pool.shares / self.prices
        return Plan(unit * 2 * self.loads.of(unit).max(), float(self.gaps.min()), widest)

    def counts(self, price: float) -> Ints:
        ideal = price * self.pool.shares / self.prices
        return self.loads.whole(ideal, self.duals, self.prices, price)

    def _draws(self, count: int) -> Floats:
        return self.means + self.record.perturbations(self.rng, count)

    def _known_errors(self) -> Floats:
        return self.record.errors(self.rivals)

    def _planned(self, rule: GapRule, tolerance: float) -> Floats:
        return rule.planned(self.rivals.gaps(self.means) + tolerance, self._known_errors())

    def _find_rivals(self) -> None:
        """Add the nearest rival of some arms, and some that may be better than they look."""
        rivals = self.rivals
        covered = rivals.flipped()
        again = self.rng.permutation(np.flatnonzero(covered))[:_WITNESSES]
        errors = self.record.perturbations(self.rng, len(_PERTURBATIONS))
        found = [self._best(means) for means in self.means + _PERTURBATIONS * errors]
        for arm in [*np.flatnonzero(~covered & ~rivals.settled).tolist(), *again.tolist()]:
            forcing = flip(self.leader, arm, *rivals.forcing)
            if (rival := self.oracle.good_decision(self.means, *forcing)) is not None:
                found.append(rival)
        rivals.add(found)

    def _balance(self) -> Loads:
        """Improve the pool's shares and the rivals' dual weights, by multiplicative updates."""
        rivals, decisions = self.rivals, self.pool.decisions
        kind = PartLoads if isinstance(self.record, PartRecord) else TotalLoads
        loads: Loads = kind(self.record, rivals, self.gaps, decisions)
        self.prices = self.problem.prices(decisions)
        shares, duals = _warm(self.pool.shares), _warm(rivals.weights)
        duals = np.append(duals, max(1 - rivals.weights.sum(), PLANS.fresh))
        for _ in range(max(int(_STEPS * self.effort**1.3), 1)):
            each = loads.of(shares / self.prices)
            duals = _shared(duals * each / each.max())
            gains = loads.gains(duals) / self.prices
            shares = _shared(shares * np.sqrt(gains / gains.max()))
        self.pool, self.duals, rivals.weights = ProbePool(decisions, shares), duals, duals[:-1]
        self.worth = float(gains @ shares)
        return loads

    def _probe(self, weights: Floats) -> Mask:
        forcing = self.fixed & self.leader, self.fixed & ~self.leader
        found = self.oracle.good_decision(weights, *forcing)
        return self.leader if found is None else found

    def _widen_pool(self, loads: Loads) -> None:
        """Look for decisions that would gain more for their price, uphill from random ones."""
        known = {row.tobytes() for row in self.pool.decisions}
        found: list[Mask] = []
        misses = 0
        for _ in range(max((self.room - len(known)) // 2, _LEAST_SEARCHES)):
            start = self._probe(self.rng.normal(size=len(self.leader)))
            expense = self.worth * self.problem.costs
            pair = [start, self._probe(loads.slopes(start) - expense)]
            new = [row for row in pair if row.tobytes() not in known]
            known |= {row.tobytes() for row in new}
            found += new
            if (misses := 0 if new else misses + 1) == _MOST_MISSES:
                break
        if found:
            self.pool = self.pool.plus(np.array(found))


def _shared(weights: Floats) -> Floats:
    """Scale `weights` to a sum of 1, and keep each within reach of a few updates."""
    return np.asarray(np.maximum(weights / weights.sum(), _FAINTEST**2 / len(weights)))


def _warm(weights: Floats) -> Floats:
    return _shared(
        np.maximum(weights, np.where(weights > 0, _FAINTEST, PLANS.fresh) / len(weights))
    )
