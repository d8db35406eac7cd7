"""A fixed budget on shared cases."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.budget.arms import ByArmSpender, topped_up
from cpe.learners.budget.base import Doubts, Posterior
from cpe.learners.feedback import GIVEN_WORTH, CaseValues
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.planning.tuning import BUDGET


@dataclass(frozen=True, eq=False)
class CasePosterior(Posterior):
    """It leaves out the noise that the arms of a list share, where no comparison feels it.

    Attributes:
        unshared: The part of each arm's variance that remains, from 0 to 1.
    """

    unshared: Floats


class CaseSpender(ByArmSpender):
    """The arms of a list answer its cases in one order, and some get further than others.

    Attributes:
        values: All the values of arm 0 in order, then those of arm 1, and on.
    """

    model: CaseModel
    values: Saved[Floats]

    def __init__(self, model: CaseModel) -> None:
        super().__init__(model)
        self.values = np.zeros(0)

    @property
    def prices(self) -> Floats:
        return self.problem.costs

    def add(self, batch: Stats) -> None:
        assert isinstance(batch, CaseValues), "the feedback is cases"
        places = np.repeat(self.model.stats.counts.cumsum(), batch.counts)
        self.values = np.insert(self.values, places, batch.values)
        super().add(batch)

    def first_round(self, left: float) -> Ints | None:
        tally = self.model.tally
        if tally.stats.counts.all():
            return None
        least = self.prices[tally.given == 0].sum()
        each = self._even_pulls(left, least, "measure each arm that matters once")
        each -= (tally.given > 0) * (each * self.prices.sum() > left)
        return np.asarray(np.minimum(tally.given + each, tally.sizes), np.int64)

    def ends(self) -> tuple[Floats, Floats]:
        """No mean is taken to lie beyond all the values so far."""
        arms = np.repeat(np.arange(len(self.weights)), self.model.stats.counts)
        values = (self.values - self.offsets[arms]) / np.where(self.weights, self.weights, 1)[arms]
        ends = self.offsets + self.weights * np.array([[values.min()], [values.max()]])
        return ends.min(axis=0), ends.max(axis=0)

    def posterior(self, seen: Stats) -> CasePosterior:
        tally, layout, stats = self.model.tally, self.model.layout, self.model.stats
        luck, squares = self._against_their_lists()
        freedom = np.maximum(stats.counts - 1, 0)
        random = 1 - tally.given / tally.population
        unknown = seen.counts < tally.population
        means = self.model.ranking(seen) - unknown * random * luck
        parts = unknown * random * tally.unseen / tally.worth
        own = self._shrunk(stats, means, self._noise(squares, freedom, stats), parts)
        whole = self._shrunk(stats, means, self._noise(stats.squares, freedom, stats), parts)
        paired = (layout.least == layout.most)[layout.of_arm]
        variances = np.where(paired, own.variances, whole.variances)
        noise = np.where(paired, own.noise, whole.noise)
        return CasePosterior(own.means, variances, noise, np.minimum(noise / whole.noise, 1))

    def round(self, posterior: Posterior, doubts: Doubts, price: float) -> Ints | None:
        assert isinstance(posterior, CasePosterior)
        tally, layout = self.model.tally, self.model.layout
        random = 1 - tally.given / tally.population
        wanted = random * np.sqrt(
            doubts.by_arm(posterior.variances) * posterior.noise / self.prices
        )
        # A case that only one arm answers says nothing of the noise that the arms share.
        first = wanted == layout.largest(wanted)
        second = layout.largest(wanted * (~first | (layout.count(first) > 1)))
        wanted -= first * (wanted - second) * (1 - posterior.unshared)
        return topped_up(wanted, tally.worth, self.model.room(), self.prices, price)

    def _against_their_lists(self) -> tuple[Floats, Floats]:
        """Return each arm's luck, and the squared deviations that it does not share with others."""
        tally, counts, weights = self.model.tally, self.model.stats.counts, self.weights
        luck, squares = np.zeros(len(counts)), tally.stats.squares.copy()
        starts = counts.cumsum() - counts
        for members in self.model.layout.members:
            arms = members[(weights[members] != 0) & (counts[members] > 0)]
            if len(arms) < 2:
                continue
            reference = _Reference(counts[arms].max(), tally.given[arms[0]])
            for count in np.unique(counts[arms])[::-1]:
                level = arms[counts[arms] == count]
                values = self.values[starts[level, None] + np.arange(count)]
                shift, own = reference.add(
                    (values - tally.guesses[level, None]) / weights[level, None]
                )
                luck[level], squares[level] = weights[level] * shift, weights[level] ** 2 * own
            # An arm that is ahead of all is taken to vary as the next one does.
            first, second = arms[np.argsort(-counts[arms], kind="stable")[:2]]
            if counts[first] > counts[second] > 1:
                variance = squares[second] / weights[second] ** 2 / (counts[second] - 1)
                squares[first] = variance * weights[first] ** 2 * (counts[first] - 1)
        return luck, squares


class _Reference:
    """How easy each case of a list is, by the arms that have answered the most of them.

    A regression on that removes the luck of an arm that has only answered the first few. The arms
    that got furthest have the most say: they are the ones to beat, and the others were kept in
    part for their own luck on those first cases.
    """

    def __init__(self, cases: int, given: int) -> None:
        self.worth = np.where(np.arange(cases) < given, GIVEN_WORTH / max(given, GIVEN_WORTH), 1)
        self.totals, self.says, self.squared_says = np.zeros(cases), 0.0, 0.0
        self.unshared, self.whole = 0.0, 0.0

    def add(self, deviations: Floats) -> tuple[float, Floats]:
        """Take the rows of arms that have the same number of cases, fewer than any arm so far.

        Returns:
            What the ease of those cases adds to their means, and each arm's sum of squares that
            the reference does not explain.
        """
        arms, count = deviations.shape
        totals, whole = self.totals[:count], count * deviations.var(axis=1)
        if self.says:
            ease, ahead = totals / self.says, self.says**2 / self.squared_says
            own = count * (deviations - ease).var(axis=1) * ahead / (ahead + 1)
        else:
            ease, ahead = deviations.mean(axis=0), 0.0
            own = count * (deviations - ease).var(axis=1) * arms / max(arms - 1, 1)
        if ahead or arms > 1:
            self.unshared, self.whole = self.unshared + own.sum(), self.whole + whole.sum()
        shared = ahead * max(self.whole - self.unshared, 0.0)
        slope = shared and shared / (shared + self.unshared)
        if ahead or arms == 1:
            own = np.maximum(own, count * (deviations - slope * ease).var(axis=1))
        shift = slope * float(self.worth[:count] @ ease / self.worth[:count].sum())
        say = (count / len(self.worth)) ** BUDGET.seniority
        self.totals = totals + say * (deviations + shift).sum(axis=0)
        self.says, self.squared_says = self.says + say * arms, self.squared_says + say**2 * arms
        return shift, own
