"""What a learner asks for and is told when a pull is more than one fresh value of one arm."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats

FeedbackKind: TypeAlias = Literal["arm", "cases", "decision", "total"]
"""What one pull gives: a value of an arm, its value on its next case, a value of each arm of a
decision, or a decision's total."""

GIVEN_WORTH = 10
"""In a guess at the unseen cases, all those that were not drawn at random count as this many."""


@dataclass(frozen=True, eq=False)
class CaseLists:
    """The lists of cases that the arms answer.

    Each list has one order, which the learner never sees. An arm's n-th pull is always the n-th
    case of its list, so the arms of a list answer the same cases, and one that lags catches up.

    Attributes:
        of_arm: The number of each arm's list.
        sizes: Each list's length. It is infinite for seeds.
        given: How many of each list's first cases were not drawn at random. Every arm of the
            list has a value for them already, so they cost nothing, but no bet may rest on them.
            The other cases follow in a uniformly random order.
        sampled: False if a mean is the average over the list; the lists' orders are then
            independent. True if cases are independent draws from a population; different lists
            then have no case in common.
        jitter: If the values on a finite list are random, the deviation of each arm's value from
            its cell's expected score, as a part of the noise model's sigma. A mean is then about
            the expected scores, and is not known even when the list is used up. Several metrics may
            have a row each.
        skips_gaps: Whether an arm that has answered a whole list is worth the mean of the values
            that were not lost.
        redrawn: Whether the population is a finite list that is drawn from with replacement. The
            study's own estimates, which count each case once, are then the better ones.
    """

    of_arm: Ints
    sizes: Floats
    given: Ints
    sampled: bool
    jitter: Floats | None = None
    redrawn: bool = False
    skips_gaps: bool = False

    def __getitem__(self, arms: Mask) -> CaseLists:
        jitter = None if self.jitter is None else self.jitter[..., arms]
        return replace(self, of_arm=self.of_arm[arms], jitter=jitter)

    def of_metric(self, at: int) -> CaseLists:
        """Return the lists as one of several metrics has them."""
        if self.jitter is None or self.jitter.ndim == 1:
            return self
        return replace(self, jitter=self.jitter[at] if self.jitter[at].any() else None)


@dataclass(frozen=True, eq=False)
class CaseValues(Stats):
    """A round's statistics, with its values: all those of arm 0 in order, then of arm 1, and on.

    `missing` is 1 for a value that only stands in for a lost one, or its share of a mean of some.
    """

    values: Floats
    missing: Floats | None = None

    @classmethod
    def grouped(cls, counts: Ints, values: Floats, quantile: float | None = None) -> CaseValues:
        """Return the round in which arm i has the next `counts[i]` of `values`."""
        stats = Stats.of(len(counts), np.repeat(np.arange(len(counts)), counts), values, quantile)
        return cls(stats.counts, stats.sums, stats.squares, values, sample=stats.sample)

    def marked(self, missing: Floats | None) -> CaseValues:
        """Return the round with `missing`, and with the count of it."""
        if missing is None or not missing.any():
            return self
        arms = np.repeat(np.arange(len(self.counts)), self.counts)
        return replace(self, missing=missing).losing(arms, missing)


@dataclass(frozen=True, eq=False)
class Probes:
    """A round of whole decisions: one a row, and how often to pull each."""

    decisions: Mask
    counts: Ints


@dataclass(frozen=True, eq=False)
class Readings(Stats):
    """Pulls of whole decisions, in the order in which they were requested or logged.

    The statistics by arm are those of `parts`, and are empty for totals.

    Attributes:
        decisions: The distinct decisions, one a row. For a round, they are those of its `Probes`.
        rows: The row of each pull's decision.
        totals: Each pull's total. With `feedback="total"` it includes a constant, which stands
            for the arms that are in every decision and for whatever no arm accounts for.
        parts: The values of the first pull's arms in their order, then of the second's, and on.
            It is None for totals.
        random: For history, whether the user has promised that no decision was chosen by looking
            at values. Otherwise the pulls are taken as a search's, and no bet rests on them.
        missing: The pulls that only stand in for lost ones, if any do.
    """

    decisions: Mask
    rows: Ints
    totals: Floats
    parts: Floats | None
    random: bool = False
    missing: Mask | None = None

    @classmethod
    def of_totals(cls, decisions: Mask, rows: Ints, totals: Floats) -> Readings:
        """Return pulls that each gave one number."""
        none = Stats.empty(decisions.shape[1])
        return cls(none.counts, none.sums, none.squares, decisions, rows, totals, None)

    @classmethod
    def of_parts(cls, decisions: Mask, rows: Ints, parts: Floats) -> Readings:
        """Return pulls that each gave a value for every arm of the decision."""
        pulls, arms = entries(decisions, rows)
        stats, totals = Stats.of(decisions.shape[1], arms, parts), np.zeros(len(rows))
        np.add.at(totals, pulls, parts)
        return cls(stats.counts, stats.sums, stats.squares, decisions, rows, totals, parts)

    def marked(self, missing: Mask | None) -> Readings:
        """Return the pulls, of which the `missing` ones stand in for lost ones."""
        if missing is None or not missing.any():
            return self
        pulls, arms = self.places
        return replace(self, missing=missing).losing(arms, missing[pulls])

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """The pull and the arm of each of `parts`."""
        return entries(self.decisions, self.rows)


def entries(decisions: Mask, rows: Ints) -> tuple[Ints, Ints]:
    """Return `np.nonzero(decisions[rows])`, without building that matrix."""
    sizes = decisions.sum(axis=1)
    lengths, starts = sizes[rows], (np.cumsum(sizes) - sizes)[rows]
    pulls = np.repeat(np.arange(len(rows)), lengths)
    within = np.arange(len(pulls)) - (np.cumsum(lengths) - lengths)[pulls]
    return pulls, np.nonzero(decisions)[1][starts[pulls] + within]
