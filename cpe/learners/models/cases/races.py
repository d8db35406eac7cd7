"""A race in each list, for spaces in which any one arm of each list makes a decision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.betting.ledger import log_total
from cpe.learners.betting.losses import losses
from cpe.learners.models.cases.blends import Blends, starting_capitals
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import CaseRound, CaseTally
from cpe.learners.planning.forecast import further_share

_AT_ONCE = 2**16
"""The bettors are taken in groups, so that about this many bets are in the air."""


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
        capitals = np.log(starting_capitals(tally.population))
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
