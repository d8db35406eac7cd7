"""What is known of arms that answer lists of cases.

docs/explanation/proof-cases.md has the arguments.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.core.state import Unsaved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.betting.losses import curvature
from cpe.learners.feedback import GIVEN_WORTH, CaseLists, CaseValues
from cpe.learners.lost import LostValues
from cpe.noise import ArmNoise
from cpe.noise.base import range_ends

FAINTEST = 1e-150
"""Stands in for a range or a deviation of zero, and can still be squared."""

_RECENT_VALUES, _RECENT_CASES = 2**19, (32, 512)
"""How many recent values are kept of all arms together, and the limits for each."""

_BEYOND_SEEN = 1.5
"""With no known range, a value is taken to stray this many times as far as any has."""

_AT_RISK = 0.8 * 0.5 ** np.arange(16)[:, None]
_BLIND_BETS = 3.2 * 0.5 ** np.arange(6)[:, None]
"""The intervals' bets on a range of 1: some pay for the real variance, and some for the largest."""


@dataclass(frozen=True, eq=False)
class CaseRound:
    """A round's values, and what they say of each arm's mean.

    Attributes:
        batch: The values.
        arms: The arm of each.
        positions: The place of its case in the list.
        estimates: An estimate of each mean that is unbiased, given all earlier cases.
        weights: The values that the estimate is worth. A case counts for more as a list runs out.
    """

    batch: CaseValues
    arms: Ints
    positions: Ints
    estimates: Floats
    weights: Floats

    @cached_property
    def starts(self) -> Ints:
        """Where each arm's values begin."""
        return np.cumsum(self.batch.counts) - self.batch.counts

    def block(self, arms: Ints, values: Floats | None = None) -> Floats:
        """Return the values of arms that answered the same cases, one arm a row, or `values`."""
        values = self.batch.values if values is None else values
        return values[self.starts[arms, None] + np.arange(self.batch.counts[arms[0]])]


@dataclass(frozen=True, eq=False)
class CaseTally:
    """Running totals by arm, and the last few values.

    Attributes:
        lists: The arms' lists.
        noise: The noise model, if there is one.
        lost: What its bounds concede for lost values.
        stats: The values so far.
        given_sums: The sum of those on cases that were not drawn at random.
        weights: The total of the rounds' weights.
        pooled: The mean of the rounds' estimates, by those weights.
        recent: The last values of each arm, each at its case's position modulo the width.
    """

    lists: Unsaved[CaseLists]
    noise: Unsaved[ArmNoise | None]
    lost: Unsaved[LostValues | None]
    stats: Unsaved[Stats]
    given_sums: Floats
    weights: Floats
    pooled: Floats
    recent: Floats

    @classmethod
    def empty(cls, problem: Problem) -> CaseTally:
        """Return the tally of no value."""
        assert problem.cases is not None, "the feedback is cases"
        size = problem.oracle.size
        zeros, recent = np.zeros(size), np.zeros((size, 0))
        known = problem.cases, problem.noise, problem.lost if problem.noise else None
        return cls(*known, Stats.empty(size), zeros, zeros, zeros, recent)

    @cached_property
    def sizes(self) -> Floats:
        """The length of each arm's list."""
        return self.lists.sizes[self.lists.of_arm].astype(float)

    @cached_property
    def given(self) -> Ints:
        """How many of each arm's first cases were not drawn at random."""
        return self.lists.given[self.lists.of_arm]

    @cached_property
    def population(self) -> Floats:
        """The number of cases that each arm's mean is over."""
        return np.full(len(self.sizes), np.inf) if self.lists.sampled else self.sizes

    @cached_property
    def unseen(self) -> Floats:
        """The part of each arm's mean that rests on cases that it has not answered."""
        return 1 - self.stats.counts / self.population

    @cached_property
    def drawn(self) -> Ints:
        """How many random cases each arm has answered."""
        return np.asarray(np.maximum(self.stats.counts - self.given, 0))

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each arm. They are infinite if not known."""
        return range_ends(self.noise, len(self.sizes))

    @cached_property
    def bounded(self) -> bool:
        """Whether the ranges are known."""
        return bool(np.isfinite(self.ends).all())

    @cached_property
    def worth(self) -> Floats:
        """How many random cases each arm's values count as in a guess, and at least 1."""
        return np.asarray(np.maximum(self.drawn + np.minimum(self.given, GIVEN_WORTH), 1.0))

    @cached_property
    def guesses(self) -> Floats:
        """A guess at each arm's next value."""
        stats, worth = self.stats, np.minimum(self.given, GIVEN_WORTH)
        borrowed = self.given_sums * (worth / np.maximum(self.given, 1) - 1)
        guesses = (stats.sums + borrowed) / self.worth
        return np.clip(guesses, *self.ends)

    @cached_property
    def means(self) -> Floats:
        """Each arm's estimated mean. It is exact once a finite list is used up."""
        blend = self.stats.sums / self.population + self.unseen * self.guesses
        return np.where(
            (self.given > 0) & (self.unseen > 0), blend, self.completed(self.stats).means
        )

    @cached_property
    def rounding(self) -> Floats:
        """A difference from each mean that may be no more than rounding."""
        return np.asarray(10 * ROUNDING * (np.abs(self.means) + np.sqrt(self.stats.variances)))

    def room(self, arms: Mask) -> Floats:
        """Return how many cases each of `arms` has not answered, and 0 for the other arms."""
        return np.where(arms, self.sizes - self.stats.counts, 0)

    def read(self, batch: CaseValues) -> CaseRound:
        """Return the round in which each arm answers its next cases."""
        counts, size = batch.counts, len(batch.counts)
        arms, last = np.repeat(np.arange(size), counts), np.cumsum(counts) - 1
        positions = np.arange(len(arms)) + (self.stats.counts + counts - last - 1)[arms]
        random = positions >= self.given[arms]
        # A case adds its value, and the sum of all earlier ones over the number of cases left.
        shares = random / (self.population[arms] - positions)
        running = np.cumsum(shares)
        later = running[last[arms]] - running
        origins = (self.stats + batch).means
        earlier = (self.stats.sums - self.stats.counts * origins) * np.bincount(arms, shares, size)
        totals = np.bincount(arms, (batch.values - origins[arms]) * (random + later), size)
        weights = np.bincount(arms, random + positions * shares, size).astype(float)
        estimates = origins + (earlier + totals) / np.maximum(weights, 1)
        return CaseRound(batch, arms, positions, estimates, weights)

    def after(self, taken: CaseRound) -> CaseTally:
        """Return the tally with one more round."""
        arms, values, size = taken.arms, taken.batch.values, len(self.sizes)
        stats, weights = self.stats + taken.batch, self.weights + taken.weights
        random = taken.positions >= self.given[arms]
        steps = (taken.estimates - self.pooled) * (taken.weights / np.maximum(weights, 1))

        width = min(int(np.clip(_RECENT_VALUES // size, *_RECENT_CASES)), int(stats.counts.max()))
        recent = np.pad(self.recent, [(0, 0), (0, width - self.recent.shape[1])])
        kept = taken.positions >= stats.counts[arms] - width
        recent[arms[kept], taken.positions[kept] % width] = values[kept]
        return replace(
            self,
            stats=stats,
            given_sums=self.given_sums + np.bincount(arms, ~random * values, size),
            weights=weights,
            pooled=self.pooled + steps,
            recent=recent,
        )

    def completed(self, stats: Stats) -> Stats:
        """Return `stats` without the gaps of whole lists, if the user has promised that much."""
        if not (self.lost and self.lists.skips_gaps):
            return stats
        return self.lost.without(stats, stats.counts == self.population)

    def hidden(self, stats: Stats) -> Floats:
        """Return how far each arm's sum can be from the one that lost values would have given."""
        return self.lost.hidden(stats) * stats.counts if self.lost else np.zeros(len(self.sizes))

    @cached_property
    def hidden_in_pooled(self) -> Floats:
        """The same for `pooled` times `weights`. A value also enters each later estimate."""
        return self.hidden(self.stats) * (1 + self.weights / self.population)

    def lost_margins(self, taken: CaseRound) -> tuple[Floats, Floats] | None:
        """Return how far each earlier sum and each value of a round can be from the true one.

        It is None if nothing is lost, or if there is no range to keep the bets from ruin.
        """
        missing = taken.batch.missing
        if not (self.lost and self.bounded) or (missing is None and self.stats.lost is None):
            return None
        reach = self.lost.reach(self.stats)[taken.arms]
        return self.hidden(self.stats), reach * (0 if missing is None else missing)

    def conceded(self, taken: CaseRound, signs: Floats) -> tuple[CaseTally, CaseRound]:
        """Return the tally and its next round, with lost values at their worst for `signs`."""
        if (margins := self.lost_margins(taken)) is None:
            return self, taken
        tally = replace(self, stats=replace(self.stats, sums=self.stats.sums - signs * margins[0]))
        values = taken.batch.values - signs[taken.arms] * margins[1]
        return tally, tally.read(CaseValues.grouped(taken.batch.counts, values))

    def outright(self, seen: Stats) -> tuple[Floats, Floats]:
        """Return the means if all cases beyond `seen` had the least value, and the greatest."""
        unseen = 1 - seen.counts / self.population
        low, high = (
            (seen.sums + sign * self.hidden(seen)) / self.population
            + unseen * np.where(unseen > 0, end, 0)
            for sign, end in zip((-1, 1), self.ends, strict=True)
        )
        return low, high

    def slack(self, threshold: float, whole: bool = False) -> Floats:
        """Return how far the chance within the cells can have moved each mean, if they are random.

        It holds for all arms at all times, but for exp(-`threshold`).

        Args:
            threshold: Minus the log of the level.
            whole: Whether it is for all cells, and not only for those answered so far.
        """
        jitter, noise = self.lists.jitter, self.noise
        if jitter is None or noise is None:
            return np.zeros(len(self.sizes))
        answered = 1.0 if whole else 1 - self.unseen
        growth = np.sqrt(answered) if noise.approximate else (1 + answered) / 2
        errors = np.sqrt(2 * (threshold + np.log(2 * len(jitter))) / self.sizes)
        return np.asarray(jitter * noise.sigmas(self.stats) * errors * growth)

    def intervals(self, seen: Stats, threshold: float, of_slack: float) -> tuple[Floats, Floats]:
        """Return ends that hold all the means at all times, at the bets' and `slack`'s levels."""
        if self.bounded:
            spans = np.maximum(self.ends[1] - self.ends[0], FAINTEST)
            needed = threshold + np.log(2 * (len(_AT_RISK) + len(_BLIND_BETS)) * len(spans))
            # This bounds the squared distances of the values from the mean of those before each.
            surprises = self.stats.squares / spans**2 + 0.25 + np.log(np.maximum(self.drawn, 1))
            surprises += 0 if self.stats.lost is None else self.stats.lost
            fan = needed / _AT_RISK + curvature(_AT_RISK) * _AT_RISK * surprises
            hoeffding = needed / _BLIND_BETS + _BLIND_BETS * self.drawn / 8
            radii = spans * np.vstack([fan, hoeffding]).min(axis=0) / np.maximum(self.weights, 1)
            centres = self.pooled
        else:
            centres, radii = self.means, np.full(len(self.sizes), np.inf)
            if self.noise:
                drawn = Stats(self.drawn, self.stats.sums, self.stats.squares)
                radii = self.noise.radii(drawn, max(float(np.exp(-threshold)), FAINTEST))
            # Where nothing has varied, only the end of a list tells equal arms apart.
            _, kinds, alike = np.unique(centres, return_inverse=True, return_counts=True)
            radii[(radii == 0) & (alike[kinds] > 1) & np.isfinite(self.sizes)] = np.inf
        radii += self.slack(of_slack) + self.hidden_in_pooled / np.maximum(self.weights, 1)
        radii, seen = np.where(self.weights > 0, radii, np.inf), self.completed(seen)
        low, high = self.outright(seen)
        if self.lists.jitter is not None:
            slack = replace(self, stats=seen).slack(of_slack, whole=True)
            low, high = np.clip([low - slack, high + slack], *self.ends)
        return np.clip(centres - radii, low, high), np.clip(centres + radii, low, high)

    def filled(self, arms: Ints) -> Ints:
        """Return how many recent values each of `arms` has."""
        return np.minimum(self.stats.counts[arms], self.recent.shape[1])

    def deviations(self, arms: Ints) -> Floats:
        """Return the recent values less their mean, one arm a row, padded with zeros."""
        filled = self.filled(arms)[:, None]
        values = self.recent[arms, : filled.max(initial=0)]
        present = np.arange(values.shape[1]) < filled
        return np.asarray(present * (values - values.sum(axis=1, keepdims=True) / filled))

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """How far each next value can be below its guess, and how far above.

        With no known range, both follow from the furthest that any arm has strayed.
        """
        if self.bounded:
            return self.guesses - self.ends[0], self.ends[1] - self.guesses
        strayed = np.abs(self.deviations(np.arange(len(self.sizes)))).max()
        far = np.full(len(self.sizes), _BEYOND_SEEN * strayed)
        return far, far

    def reaches(self, contrasts: Floats, drops: Floats) -> Floats:
        """Return how far sums and differences of arms can fall short of their guesses.

        That is `drops`, unless the ranges are not known and a row of `contrasts`, which are the
        same combinations of `deviations`, has varied. Equal values say nothing of their range.
        """
        if self.bounded:
            return drops
        strayed = np.abs(contrasts).max(axis=1)
        varied = strayed > 10 * ROUNDING * (np.abs(self.guesses).max() + self.ranges[0][0])
        return np.where(varied, _BEYOND_SEEN * strayed, drops)

    def own_variances(self, arms: Ints, paired: Mask) -> Floats:
        """Return the variance of each of `arms`, less what it shares with those of its list.

        Args:
            arms: Arms that are in step within each list.
            paired: For each list, whether what its arms share drops out of every comparison.
        """
        deviations, lists = self.deviations(arms), self.lists.of_arm[arms]
        members = np.bincount(lists)[lists]
        shared = paired[lists] & (members > 1)
        common = np.zeros((len(paired), deviations.shape[1]))
        np.add.at(common, lists[shared], deviations[shared])
        deviations -= common[lists] / members[:, None]
        squares = (deviations**2).sum(axis=1) * members / (members - shared)
        return np.asarray(squares / np.maximum(self.filled(arms) - 1, 1))
