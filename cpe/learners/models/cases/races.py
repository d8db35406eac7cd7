"""A race in each list, for spaces in which any one arm of each list makes a decision.

Of the blends, only `Blends.limits` bears on the guarantee: any blend and any bet below it are
valid, if earlier cases fix them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.betting.ledger import log_total
from cpe.learners.betting.losses import losses
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import FAINTEST, CaseRound, CaseTally
from cpe.learners.planning.forecast import further_share
from cpe.learners.planning.tuning import STAKES

_EDGES = 1.8 * 0.25 ** np.arange(7)[:, None]
"""The gap that each bettor expects, in standard deviations of one case's difference."""


_MOST_IN_A_BLEND = 32


_AT_ONCE = 2**16
"""The bettors are taken in groups, so that about this many bets are in the air."""


class Blends:
    """The open arms of one list, each with a weighted mean of better ones.

    A blend is steadier than one arm. Where the arms have like noise, the best one weighs each
    by how far it is above a level: the mean of the arm and of those that take part.

    Args:
        tally: What is known.
        arms: The open arms of a list, which are in step.
        leader: Which of them is the leader's.
        allowance: What counts in the leader's favour.
        spread: The variance of the estimated means of all the list's arms.

    Attributes:
        on_leader: The leader's weight in each blend.
        sigmas: The standard deviation of one case's difference between each arm and its blend.
        edges: The estimated lead of each blend, in those deviations.
    """

    def __init__(
        self, tally: CaseTally, arms: Ints, leader: Mask, allowance: float, spread: float
    ) -> None:
        self.tally, self.arms = tally, arms
        means, deviations = tally.means[arms] + allowance * leader, tally.deviations(arms)
        self._best = best = np.argsort(-means, kind="stable")[:_MOST_IN_A_BLEND]
        means = means - means[best[0]]
        levels = (means[:, None] + np.cumsum(means[best])) / np.arange(2, len(best) + 2)
        shares = np.maximum(means[best] - levels.max(axis=1)[:, None], 0)
        shares[best, np.arange(len(best))] = 0
        shares[~shares.any(axis=1), 0] = 1
        self._shares = shares / shares.sum(axis=1, keepdims=True)
        self.on_leader = self._shares @ leader[best]

        contrasts = self.against(deviations)
        falls, rises = (side[arms] for side in tally.ranges)
        self._reaches = tally.reaches(contrasts, self._shares @ falls[best] + rises)
        imagined = (
            STAKES.imagined_cases * (falls + rises) ** 2 if tally.bounded else self._reaches**2
        )
        squares = (contrasts**2).sum(axis=1) + imagined
        self.sigmas = np.maximum(np.sqrt(squares / contrasts.shape[1]), FAINTEST)

        own = ((deviations - deviations[best].mean(axis=0)) ** 2).mean()
        error = own * tally.unseen[arms[0]] / max(tally.drawn[arms[0]], 1)
        real = max(spread - error, error / 5, FAINTEST**2)
        self.edges = np.maximum(self.against(means), 0) / self.sigmas * (real / (real + error))

    def against(self, values: Floats) -> Floats:
        """Return each arm's blend of `values`, less its own."""
        values = values - values[self._best[0]]
        return np.asarray(self._shares @ values[self._best] - values)

    def conceded(self, errors: Floats) -> Floats:
        """Return how far `against` can be too high, if each value can be off by its error."""
        return self.against(errors) + 2 * errors

    def sizes(self) -> Floats:
        """Return each bettor's bet against each arm: between what it expects and what is seen."""
        return np.asarray(np.sqrt(_EDGES * self.edges) / self.sigmas * (self._reaches > 0))

    def limits(self, centres: Floats) -> tuple[Floats, Floats]:
        """Return `centres` above the least difference, and the largest safe bets against them."""
        guesses, reaches = self.against(self.tally.guesses[self.arms]), self._reaches[:, None]
        heights = np.clip(centres - guesses[:, None] + reaches, reaches / 10, 2 * reaches)
        return guesses[:, None] - reaches + heights, STAKES.at_risk / np.maximum(heights, FAINTEST)


@dataclass(frozen=True, eq=False)
class Races:
    """The accounts of bettors who bet against each arm, on a blend of better ones of its list.

    Attributes:
        capitals: By bettor and arm, the log-capital against the arm being the best of its list.
        backing: The part of the stakes behind it that was put on the present leader.
        leader: That leader.
        threshold: The log-evidence that refutes an arm.
    """

    capitals: Floats
    backing: Floats
    leader: Mask
    threshold: float

    @classmethod
    def open(cls, tally: CaseTally, threshold: float) -> Races:
        """Return races with no bet yet, which share the level exp(-`threshold`) evenly."""
        odds = _EDGES / STAKES.likely_edge
        shares = (
            odds / (1 + odds) ** 2 / (1 + (STAKES.finest**2 / _EDGES**2 / tally.population) ** 2)
        )
        capitals = np.log(shares / shares.sum(axis=0))
        threshold += float(np.log(len(np.unique(tally.lists.of_arm))))
        return cls(capitals, np.zeros_like(capitals), np.zeros(len(tally.sizes), bool), threshold)

    def following(self, layout: ListLayout, leader: Mask) -> Races:
        """Return the races with another leader. Stakes on an earlier one do not back it."""
        same = layout.count(leader & self.leader) > 0
        return replace(self, backing=self.backing * same, leader=leader)

    def after(
        self,
        layout: ListLayout,
        tally: CaseTally,
        taken: CaseRound,
        allowance: float,
        slack: Floats,
    ) -> tuple[Races, Mask, Mask]:
        """Bet on each case of a round, from what `tally` knew before it and the earlier cases.

        Each bet concedes the `slack` of the arms that it is on.

        Returns:
            The races, the arms that were refuted after some case, and those that were refuted
            with the allowance.
        """
        capitals, backing = self.capitals.copy(), self.backing.copy()
        margins = tally.lost_margins(taken)
        beaten, outrun = np.zeros((2, len(self.leader)), bool)
        for blends in self._blends(layout, tally, taken.batch.counts > 0, allowance):
            arms, some = blends.arms, blends.arms[0]
            differences, earlier = map(blends.against, (taken.block(arms), tally.stats.sums[arms]))
            if margins is not None:
                earlier -= blends.conceded(margins[0][arms])
                differences -= blends.conceded(taken.block(arms, margins[1]))
            seen = tally.stats.counts[some] + np.arange(differences.shape[1])
            unseen = 1 - seen / tally.population[some]
            sums = earlier[:, None] + differences.cumsum(axis=1)
            # What each difference averages if the arm and its blend have the same mean.
            even = (differences - sums) / (tally.population[some] - seen)
            even += blends.conceded(slack[arms])[:, None] / unseen
            rates = blends.on_leader[:, None] / unseen
            centres, limits = blends.limits(even - allowance * rates)
            evidence = np.zeros((2, *differences.shape))
            sizes, step = blends.sizes()[..., None], max(_AT_ONCE // differences.size, 1)
            for first in range(0, len(sizes), step):
                rows = slice(first, first + step)
                bets = np.minimum(sizes[rows] / unseen, limits)
                gains = bets * (differences - even) - losses(bets * (differences - centres))
                capital = capitals[rows, arms, None] + gains.cumsum(axis=2)
                backed = backing[rows, arms, None] + (bets * rates).cumsum(axis=2)
                capitals[rows, arms], backing[rows, arms] = capital[..., -1], backed[..., -1]
                logs = np.array([capital, capital + allowance * backed]) - self.threshold
                evidence += np.exp(np.minimum(logs, 0)).sum(axis=1)
            beaten[arms], outrun[arms] = evidence.max(axis=2) >= 1
        return replace(self, capitals=capitals, backing=backing), beaten, outrun

    def allowances(self) -> Floats:
        """Return for each arm an allowance that would refute it."""
        lacking = np.maximum(self.threshold - self.capitals, 0)
        needed = np.full(lacking.shape, np.inf)
        np.divide(lacking, self.backing, needed, where=self.backing > 0)
        return np.asarray(needed.min(axis=0))

    def further_pulls(
        self, layout: ListLayout, tally: CaseTally, racing: Mask, allowance: float
    ) -> float:
        """Return a guess at the pulls that the arms `racing` still need."""
        lacking = self.threshold - log_total((self.capitals + allowance * self.backing).T)
        room, total = tally.sizes - tally.stats.counts, 0.0
        for blends in self._blends(layout, tally, racing & (room > 0), allowance):
            arms, some = blends.arms, blends.arms[0]
            drawn, unseen = max(tally.drawn[some], 1), tally.unseen[some]
            gaps, errors = blends.edges * blends.sigmas, np.sqrt(unseen / drawn) * blends.sigmas
            shares = further_share(np.maximum(lacking[arms], 1), gaps, errors, allowance)
            worth = shares * drawn * unseen
            pulls = worth / (1 + worth / (tally.population[some] * unseen))
            pulls = np.minimum(pulls, room[some])[~self.leader[arms]]
            total += pulls.sum() + pulls.max()
        return total

    def _blends(
        self, layout: ListLayout, tally: CaseTally, racing: Mask, allowance: float
    ) -> Iterator[Blends]:
        """Yield the blends for each list that has two or more arms of `racing`."""
        for at in np.unique(layout.of_arm[racing & (layout.count(racing) > 1)]).tolist():
            members = layout.members[at]
            arms: Ints = members[racing[members]]
            yield Blends(tally, arms, self.leader[arms], allowance, tally.means[members].var())
