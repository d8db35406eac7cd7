"""A race in each list, for spaces in which any one arm of each list makes a decision."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.learners.common.cases import Layout
from cpe.learners.common.tally import FAINTEST, Round, Tally
from cpe.learners.verify.cases.losses import losses
from cpe.learners.verify.ledger import log_total

# No guarantee depends on the constants below.
_EDGES = 1.2 * 0.5 ** np.arange(12)
"""The gap that each bettor plays for, in standard deviations of one case's difference."""

_LIKELY_EDGE, _EDGE_SPREAD = 0.2, 1.0
_FINEST = 1.5
"""No capital goes to gaps under this many standard errors of the whole list."""

_MOST_AT_RISK = 0.9
_PACEMAKERS = 32
_DOUBT = 1.0
_IMAGINED = 0.5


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
    def open(cls, tally: Tally, threshold: float) -> Races:
        """Return races with no bet yet, which share the level exp(-`threshold`) evenly."""
        edges = _EDGES[:, None]
        odds = (edges / _LIKELY_EDGE) ** _EDGE_SPREAD
        shares = odds / (1 + odds) ** 2 / (1 + (_FINEST**2 / edges**2 / tally.population) ** 2)
        capitals = np.log(shares / shares.sum(axis=0))
        threshold += float(np.log(len(np.unique(tally.lists.of_arm))))
        return cls(capitals, np.zeros_like(capitals), np.zeros(len(tally.sizes), bool), threshold)

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain data. The keys are part of the file format."""
        return {
            "capitals": self.capitals,
            "backing": self.backing,
            "leader": self.leader,
            "threshold": self.threshold,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Races:
        """Return what `snapshot` described."""
        return cls(state["capitals"], state["backing"], state["leader"], state["threshold"])

    def following(self, layout: Layout, leader: Mask) -> Races:
        """Return the races with another leader. Stakes on an earlier one do not back it."""
        same = layout.count(leader & self.leader) > 0
        return replace(self, backing=self.backing * same, leader=leader)

    def after(self, layout: Layout, tally: Tally, taken: Round, allowance: float) -> Races:
        """Return the races after a round, whose bets are made from `tally` and the leader alone."""
        capitals, backing = self.capitals.copy(), self.backing.copy()
        falls, rises = (
            tally.drops(np.ones_like(self.leader)),
            tally.drops(np.zeros_like(self.leader)),
        )
        for arms in _fields(layout, taken.batch.counts > 0):
            field = _Field(tally, arms, self.leader[arms], allowance)
            bets, centres = field.bets(falls[arms], rises[arms])
            misses = field.against(taken.block(arms)) - centres[:, None]
            stakes = bets * taken.weights[arms]
            capitals[:, arms] += stakes * field.against(taken.estimates[arms])
            capitals[:, arms] -= [losses(bet[:, None] * misses).sum(axis=1) for bet in bets]
            backing[:, arms] += stakes * field.on_leader
        return replace(self, capitals=capitals, backing=backing)

    def refuted(self, allowance: float) -> Mask:
        """Return the arms that are not the best of their list, or else are near the leader's."""
        evidence = log_total((self.capitals + allowance * self.backing).T)
        return np.asarray(evidence >= self.threshold)

    def allowances(self) -> Floats:
        """Return for each arm an allowance that would refute it."""
        lacking = np.maximum(self.threshold - self.capitals, 0)
        needed = np.full(lacking.shape, np.inf)
        np.divide(lacking, self.backing, needed, where=self.backing > 0)
        return np.asarray(needed.min(axis=0))

    def further_pulls(self, layout: Layout, tally: Tally, racing: Mask, allowance: float) -> float:
        """Return a guess at the pulls that the arms `racing` still need."""
        lacking = self.threshold - log_total((self.capitals + allowance * self.backing).T)
        total = 0.0
        for arms in _fields(layout, racing & (tally.stats.counts < tally.sizes)):
            field, some = _Field(tally, arms, self.leader[arms], allowance), arms[0]
            least = field.variances * tally.unseen[some] / max(tally.drawn[some], 1)
            gaps = np.maximum(field.against(field.means) ** 2, least)
            worth = 2 * np.maximum(lacking[arms], 1) * field.variances / gaps
            room = tally.sizes[some] - tally.stats.counts[some]
            pulls = 1 / (1 / (worth * tally.unseen[some] ** 2) + (not tally.lists.sampled) / room)
            pulls = np.minimum(pulls, room)[~self.leader[arms]]
            total += pulls.sum() + pulls.max()
        return total


class _Field:
    """The open arms of one list, each with the blend of better arms that it is measured against.

    A blend is steadier than one arm. If each arm has noise of its own, the best blend weighs
    the others by how far they are above the mean of the arm and those that take part.
    """

    def __init__(self, tally: Tally, arms: Ints, leader: Mask, allowance: float) -> None:
        self.tally, self.arms = tally, arms
        self.means = means = tally.means[arms] + allowance * leader
        deviations, filled = tally.deviations(arms), tally.filled(arms[:1])[0]
        self.best = best = np.argsort(-means - 1e300 * leader, kind="stable")[:_PACEMAKERS]
        own = ((deviations - deviations[best].mean(axis=0)) ** 2).mean()
        doubt = _DOUBT * np.sqrt(own * tally.unseen[arms[0]] / max(tally.drawn[arms[0]], 1))
        heights = np.sort(means[best])[::-1]
        levels = (means[:, None] + np.cumsum(heights)) / np.arange(2, len(best) + 2)
        shares = np.maximum(means[best] - levels.max(axis=1)[:, None] + doubt, 0)
        shares[best, np.arange(len(best))] = 0
        totals = shares.sum(axis=1, keepdims=True)
        self.shares = shares / np.maximum(totals, FAINTEST)
        self.betting = (totals[:, 0] > FAINTEST) & (self.against(means) > 0)
        self.on_leader = self.shares @ leader[best]
        self.contrasts = self.against(deviations)
        spans = tally.ends[1][arms] - tally.ends[0][arms] if tally.bounded else 0.0
        squares = (self.contrasts**2).sum(axis=1) + _IMAGINED * spans**2
        self.variances = np.maximum(squares / filled, FAINTEST**2)

    def against(self, values: Floats) -> Floats:
        """Return each arm's blend of `values`, less its own."""
        values = values - values[self.best[0]]
        return np.asarray(self.shares @ values[self.best] - values)

    def bets(self, falls: Floats, rises: Floats) -> tuple[Floats, Floats]:
        """Return each bettor's bet on a case, by arm, and the difference that it bets against.

        Args:
            falls: How far each arm's next value can be below its guess.
            rises: How far above.
        """
        tally, arms = self.tally, self.arms
        unseen, guesses = tally.unseen[arms[0]], self.against(tally.guesses[arms])
        reaches = tally.reaches(self.contrasts, self.shares @ falls[self.best] + rises)
        # What the next difference would average, if the arm were as good as its blend.
        shortfall = np.clip(self.against(self.means) / unseen, 0, 0.9 * reaches)
        limits = _MOST_AT_RISK / np.maximum(reaches - shortfall, FAINTEST)
        bets = np.minimum(_EDGES[:, None] / np.sqrt(self.variances) / unseen, limits)
        return bets * (self.betting & (reaches > 0)), guesses - shortfall


def _fields(layout: Layout, racing: Mask) -> Iterator[Ints]:
    """Yield the arms of `racing` in each list that has two or more."""
    for at in np.unique(layout.of_arm[racing & (layout.count(racing) > 1)]).tolist():
        yield layout.members[at][racing[layout.members[at]]]
