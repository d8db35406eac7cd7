"""Where the next pulls should go: the lower bound's allocation, for the estimated means.

All of this only steers, and no guarantee rests on it. A *witness* is an arm's nearest rival. Among
many arms, most never have theirs looked up, so it is guessed from a few that do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.base import COST_RATIO, Problem
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import PLANS, GapRule
from cpe.spaces.derived import flip, lead
from cpe.spaces.oracle import FEW_ARMS

_Planned: TypeAlias = Callable[[Floats, Floats], Floats]

_WITNESSES = 24
"""The arms a round whose nearest rival is looked up."""


MOST_RIVALS = 400
_STEPS = 12
_DOUBTS = 1, 2, 4
"""Rivals that the plan neglects are sought at these multiples of the finest gap."""

_DRAWS = 48
_ORACLE_DRAWS = 2
_DRAWN_MEANS = 100_000


_LEAST_WITNESSES = 3


@dataclass(frozen=True, eq=False)
class Plan:
    """An allocation, and the gaps that it is planned for.

    Attributes:
        pulls: The pulls of each arm that should give one nat of evidence against every rival.
        finest: The smallest planned gap of any rival.
        widest: The largest planned gap of any open arm; infinite if it is not known.
    """

    pulls: Floats
    finest: float
    widest: float


class Planner:
    """Plans one round against the rivals of a leader, and brings the working set up to date.

    Args:
        problem: The problem.
        stats: The measurements so far, at least one of each arm.
        variances: The variance of one pull of each arm.
        rivals: The working set, which knows the leader and the settled arms.
    """

    def __init__(self, problem: Problem, stats: Stats, variances: Floats, rivals: Rivals) -> None:
        self.problem, self.oracle = problem, problem.oracle
        self.rivals, self.leader = rivals, rivals.leader
        self.means = np.where(rivals.settled, 0.0, stats.means)
        self.variances = np.where(rivals.settled, 0.0, variances)
        self.errors = self.variances / stats.counts
        self.costs = steering_costs(problem.costs, ~rivals.settled)
        self.rng = np.random.default_rng([problem.seed, stats.pulls])

    def regret(self) -> float:
        """Return how far the leader is expected to be from the best.

        Many plausible means are tried on the working set. A few go to the oracle too,
        which corrects for the rivals that the set lacks.
        """
        solved = min(self.rivals.ration(_WITNESSES) // 2 or 1, _ORACLE_DRAWS)
        draws = self._draws(max(min(_DRAWS, _DRAWN_MEANS // len(self.means)), solved))
        leads = (-self.rivals.gaps(draws)).max(axis=1, initial=0.0)
        found = [self._best(draw) for draw in draws[:solved]]
        full_leads = [
            lead(draw, best, self.leader) for draw, best in zip(draws, found, strict=False)
        ]
        self.rivals.add(found)
        return max(float(leads.mean() + (full_leads - leads[: len(found)]).mean()), 0.0)

    def finest_error(self) -> float:
        """Return the least standard error of the gap to any known rival."""
        errors = self._known_errors()
        return float(np.sqrt(errors.min() if len(errors) else self.errors.sum()))

    def plan(self, rule: GapRule, tolerance: float = 0.0) -> Plan:
        """Return the cheapest pulls that keep each rival's variance within half its gap squared.

        Args:
            rule: How to allow for the error of an estimated gap.
            tolerance: Added to every gap.
        """

        def planned(gaps: Floats, errors: Floats) -> Floats:
            return rule.planned(gaps + tolerance, errors)

        floors, widest = self._cover_arms(planned)
        pulls, finest = self._solve(planned, floors)
        neglect = self.rivals.signs * self.variances / np.maximum(pulls, 1e-300)
        doubts = _DOUBTS[: self.rivals.ration(2 * len(_DOUBTS))]
        if self.rivals.add([self._best(self.means - neglect / (finest * k)) for k in doubts]):
            pulls, finest = self._solve(planned, floors)
        return Plan(pulls, finest, widest)

    def _draws(self, count: int) -> Floats:
        """Return that many rows of plausible means."""
        return self.means + np.sqrt(self.errors) * self.rng.normal(size=(count, len(self.means)))

    def _known_errors(self) -> Floats:
        """Return the variance of the estimated gap to each known rival."""
        return self.rivals.sums(self.errors)

    def _best(self, weights: Floats) -> Mask:
        best = self.oracle.good_decision(weights, *self.rivals.forcing)
        return self.leader if best is None else best

    def _cover_arms(self, planned: _Planned) -> tuple[Floats, float]:
        """Find the nearest rival of some arms. Return least pulls for the others, by their gaps."""
        rivals, bulk = self.rivals, self.oracle.bounds_in_bulk
        steady = not self.problem.tolerance
        floors, gaps = np.zeros((2, self.oracle.size))
        arms, most = np.flatnonzero(~rivals.settled), rivals.ration(_WITNESSES, steady)
        if not bulk and len(arms) <= FEW_ARMS:
            covered = rivals.flipped()[arms]
            self._witness(np.r_[arms[~covered], self.rng.permutation(arms[covered])[:most]])
            return floors, np.inf
        if bulk:
            inside, outside = self.oracle.value_bounds(self.means, *rivals.forcing)
            gaps = self.means @ self.leader - np.where(self.leader, outside, inside)
            arms = arms[np.isfinite(gaps[arms])]

        aims = planned(gaps[arms], PLANS.sharing * self.errors[arms])
        unseen = rivals.least(rivals.gaps(self.means))[arms] > gaps[arms] + 0.2 * aims
        floors[arms] = unseen * (2 * PLANS.sharing * self.variances[arms] / aims**2)
        urgency = floors * self.costs * self.rng.uniform(0.5, 1, len(floors))
        chosen = np.argpartition(-urgency, min(most, len(floors)) - 1)[:most]
        chosen = chosen[np.argsort(-urgency[chosen])][: unseen.sum()]
        widest = float(aims.max(initial=0.0)) if bulk else np.inf
        if bulk and not rivals.large:
            witnesses = self._witness(chosen)
            floors[list(witnesses)] = 0
            return floors, widest

        half = len(chosen) // 2
        chosen[half:] = self.rng.choice(arms[unseen], len(chosen) - half, replace=False)
        witnesses = self._witness(chosen)
        if not bulk:
            gaps = _guessed_gaps(self.means, self.leader, witnesses)
        elif not self.oracle.exact_is_slow:
            # What a held leader trails the best by is lost elsewhere, and is no arm's own gap.
            gaps = gaps - gaps[arms].min(initial=0.0)
        shares, errors = _guessed_errors(self.errors, self.leader, arms, witnesses, steady)
        needy = unseen | _smaller_side(self.leader[arms])
        floors[arms] = needy * (
            2 * shares * self.variances[arms] / planned(gaps[arms], errors) ** 2
        )
        return floors, widest

    def _witness(self, arms: Ints) -> dict[int, Mask]:
        """Add the nearest rival that flips each of `arms`, and return them by arm."""
        forcing, found = self.rivals.forcing, {}
        for arm in arms.tolist():
            rival = self.oracle.good_decision(self.means, *flip(self.leader, arm, *forcing))
            if rival is not None:
                found[arm] = rival
        self.rivals.add(list(found.values()))
        return found

    def _solve(self, planned: _Planned, floors: Floats) -> tuple[Floats, float]:
        """Solve the allocation for the working set, by multiplicative updates on its dual."""
        rivals = self.rivals
        if not rivals.count:
            error = float(self.errors.sum())
            return np.maximum(self.variances / error, floors), error**0.5
        used = rivals.flipped()
        columns, starts = (used.cumsum() - 1)[rivals.arms], rivals.starts
        variances, costs = self.variances[used], self.costs[used]
        gaps = planned(rivals.gaps(self.means), self._known_errors())
        needs = 2 / gaps**2

        # A rival's dual weight is at most what it would cost alone.
        alone = needs * np.add.reduceat(np.sqrt(variances * costs)[columns], starts) ** 2
        warm = np.clip(rivals.weights, 1e-4 * alone, alone)
        weights = np.where(rivals.weights > 0, warm, 0.1 * alone)
        least, worth, faintest = floors[used], variances / costs, 1e-12 * alone
        for _ in range(_STEPS):
            demands = np.bincount(columns, (weights * needs).repeat(rivals.lengths))
            pulls = np.maximum(np.sqrt(worth * demands), least)
            loads = needs * np.add.reduceat((variances / pulls)[columns], starts)
            weights = np.maximum(weights * np.minimum(loads * loads, 100.0), faintest)
        rivals.weights = weights
        heaviest = np.argsort(-loads)[:MOST_RIVALS]
        fitting = max(int(rivals.lengths[heaviest].cumsum().searchsorted(rivals.room)), 1)
        rivals.keep(loads >= loads[heaviest[:fitting][-1]])

        every = floors.copy()
        every[used] = pulls
        return every, float(gaps.min())


def steering_costs(costs: Floats, open_arms: Mask) -> Floats:
    """Return `costs`, with none so far below the costliest open arm's that its pulls never end.

    The best allocation pulls by the root of the price, so this adds about 1% to the bill at most.
    """
    return np.maximum(costs, float(costs[open_arms].max(initial=0.0)) / COST_RATIO)


def pooled_variances(stats: Stats, means: Floats) -> Floats:
    """Return each entry's variance, drawn toward their mean; before any repeat, that of `means`."""
    freedom = np.maximum(stats.counts - 1, 0)
    pooled = stats.squares.sum() / freedom.sum() if freedom.any() else means.var()
    borrowed = PLANS.borrowed_pulls
    return np.asarray((stats.squares + borrowed * pooled) / (freedom + borrowed))


def off_zero(variances: Floats, stats: Stats, tolerance: float) -> Floats:
    """Return `variances`, kept just above zero so that noiseless arms need no special case."""
    scale = max(float(np.abs(stats.means).max()), float(np.sqrt(variances.max())), tolerance)
    return np.maximum(variances, max(1e-14 * (scale or 1.0), 1e-120) ** 2)


def top_up(wanted: Floats, counts: Ints | Floats, costs: Floats, price: float) -> Floats:
    """Spend `price` on the arms that are furthest below their share of `wanted`."""
    wanted = np.maximum(wanted / wanted.max(), 1e-30)
    order = np.argsort(counts / wanted)
    levels = (price + np.cumsum((counts * costs)[order])) / np.cumsum((wanted * costs)[order])
    pulls: Floats = np.maximum(levels.min() * wanted - counts, 0)
    return pulls


def whole_pulls(pulls: Floats, costs: Floats, price: float) -> Ints:
    """Round down, then up by the largest remainders, for at most `price` and at least one pull."""
    whole = np.floor(pulls * (1 - 1e-12)).astype(np.int64)
    left = price - float(whole @ costs)
    for arm in np.argsort(whole - pulls).tolist():
        if costs[arm] <= left:
            whole[arm] += 1
            left -= costs[arm]
    return whole


def _guessed_gaps(means: Floats, leader: Mask, witnesses: Mapping[int, Mask]) -> Floats:
    """Guess each arm's gap from its mean, by a line through the witnessed arms of its side.

    The slope is 1 where all arms compete for the same places, as in a top-k or a dense graph, and
    0 where the means of different places are unrelated.
    """
    gaps = np.zeros(len(means))
    for side, merits in (leader, means), (~leader, -means):
        arms = [arm for arm in witnesses if side[arm]]
        if len(arms) >= _LEAST_WITNESSES:
            known = np.array([lead(means, leader, witnesses[arm]) for arm in arms])
            centred = merits - merits[arms].mean()
            slope = np.clip(np.linalg.lstsq(centred[arms, None], known)[0].item(), 0, 1)
            rest = known - slope * centred[arms]
            gaps[side] = slope * centred[side] + rest.mean() + PLANS.boldness * rest.std()
    return np.maximum(gaps, 0)


def _smaller_side(held: Mask) -> Mask:
    """Return the arms that the leader holds, or the others, whichever are fewer."""
    return held if 2 * held.sum() < len(held) else ~held


def _guessed_errors(
    errors: Floats, leader: Mask, arms: Ints, witnesses: Mapping[int, Mask], steady: bool
) -> tuple[Floats, Floats]:
    """Guess at the variance of the gap to the nearest rival of each of `arms`.

    A rival swaps arms of the leader for others, so those of the smaller side each serve many
    rivals, and deserve more pulls by the root of that number. The witnesses show how much a
    rival's further arms add. In a `steady` search, which has no tolerance, a long rival's gap is
    trusted less still. That leaves more of a round to the rivals that are known.

    Returns:
        That variance over the arm's own, as it should be; and the variance as it is.
    """
    few, own = _smaller_side(leader[arms]), errors[arms]
    ratio = np.sqrt((~few).sum() / few.sum()) if few.any() else 1.0
    shares = np.where(few, 1 + ratio, 1 + 1 / ratio)
    variances = shares * own
    if few.any():
        variances[few] = np.minimum(variances[few], own[few] + np.median(own[~few]))
    lengths = [errors @ (rival != leader) / errors[arm] for arm, rival in witnesses.items()]
    further = max(float(np.median(lengths or 0)) / 2, 1.0)
    distrust = min(further, PLANS.distrust) if steady else 1.0
    return further * shares, further * distrust * variances
