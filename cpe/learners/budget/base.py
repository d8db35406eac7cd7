"""What `Design` needs from a kind of feedback, and its tuned constants. All of it is heuristic."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Stateful
from cpe.core.stats import Stats
from cpe.learners.feedback import Probes
from cpe.learners.models.base import Model, require_budget
from cpe.learners.planning.budget import EVEN_SHARE
from cpe.noise.base import range_ends
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True)
class BudgetTuning:
    """The constants of `Design`. Its benchmark says what they were tuned on.

    Attributes:
        growth: A round's price, as a part of what has been spent.
        most_pairs: The pairs of opposite draws in a round, where solves are quick.
        differing: The draws go on until this many pairs differ from the leader.
        widths: The sizes of the draws in standard errors, taken in turn. Most are below 1, since
            the rest of the budget will only remove a part of the error.
        taper: How much narrower the draws get from the first round to the last.
        discount: A draw counts as its width to minus this power.
        clarity: At a high temperature, also as its gap in standard errors to minus this power.
        warming: The temperature rises by this factor for each pair in a row that agrees with the
            leader, so ever faster.
        cooling: The factor on the temperature after any other pair.
        hottest: The highest temperature, which measurements with no noise reach.
        unseen_doubt: The doubt about an arm that no draw flips, as a part of the greatest.
        least_spread: The prior's variance is at least this part of that of the sample means.
        borrowed_pulls: The fewest and the most pulls at the common variance that an arm's own
            variance is credited with.
        seniority: An arm's say in how easy a case is grows as its number of cases to this power.
        picks: About how many decisions a round of whole decisions is made of.
        single_arms: With totals, the weight of the doubts about single arms, beside the draws'.
    """

    growth: float = 0.15
    most_pairs: int = 16
    differing: int = 3
    widths: tuple[float, ...] = (0.6, 0.8, 0.7, 1.2)
    taper: float = 0.6
    discount: float = 3.0
    clarity: float = 5.0
    warming: float = 1.025
    cooling: float = 0.8
    hottest: float = 1e6
    unseen_doubt: float = 1e-4
    least_spread: float = 0.25
    borrowed_pulls: tuple[float, float] = (4.0, 20.0)
    seniority: float = 6.0
    picks: int = 32
    single_arms: float = 0.3

    def pairs(self, oracle: Oracle) -> int:
        """Return how many pairs of draws a round solves: fewer for few arms or slow solves."""
        pairs = self.most_pairs * min((1000 / oracle.size) ** 0.5, 1) / (1 + oracle.exact_is_dear)
        return max(min(math.ceil(pairs), oracle.size // 2), len(self.widths))


TUNING = BudgetTuning()


@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal belief about the means, with independent errors.

    Attributes:
        means: The estimates.
        variances: The variance of each one's error.
        noise: The variance of one pull of each arm.
    """

    means: Floats
    variances: Floats
    noise: Floats

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return a plausible error of `means`."""
        error: Floats = np.sqrt(self.variances) * rng.normal(size=len(self.means))
        return error

    def deviation(self, signs: Floats) -> float:
        """Return the standard error of `signs @ means`."""
        return float(np.sqrt(signs**2 @ self.variances))

    def clarity(self, leader: Mask, rival: Mask) -> float:
        """Return by how many standard errors the leader is ahead, or 0 if it is the rival."""
        signs = leader - rival.astype(float)
        deviation = self.deviation(signs)
        return deviation and float(signs @ self.means) / deviation


@dataclass(frozen=True, eq=False)
class Doubts:
    """The best decisions under draws from a posterior.

    Attributes:
        leader: The best decision under the estimates.
        drawn: The best under each draw, one a row.
        weights: What each draw counts for.
    """

    leader: Mask
    drawn: Mask
    weights: Floats

    def by_arm(self, variances: Floats) -> Floats:
        """Return how fast the expected loss falls with each arm's variance, up to a factor.

        That is the density of the arm's gap at 0: about the chance that it is on one side, times
        the chance that it is on the other, over the gap's standard error. A gap also carries the
        errors of the arms that flip with this one, so at least the second smallest of a draw's.
        """
        flips, errors = self.drawn != self.leader, np.sqrt(variances)
        densities = np.zeros(len(errors))
        for flipped, weight in zip(flips, self.weights, strict=True):
            if len(own := errors[flipped]):
                second = min(len(own) - 1, 1)
                densities[flipped] += weight / np.maximum(own, np.partition(own, second)[second])
        densities *= 1 - flips.sum(axis=0) / (len(flips) + 1)
        if not densities.any():
            return np.ones(len(errors))
        top = densities.argmax()
        floor = TUNING.unseen_doubt * np.minimum(errors[top] / errors, 1)
        return np.asarray(densities / densities[top] + floor)


class Spender(Stateful, ABC):
    """Turns a model's measurements into a posterior, and doubts into a round of pulls.

    Attributes:
        model: The measurements so far.
        weights: The factor between each arm's values and its scores.
        offsets: The known term of each arm's scores.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.problem = model, model.problem
        size, weights, offsets = (
            self.problem.oracle.size,
            self.problem.weights,
            self.problem.offsets,
        )
        self.weights = np.ones(size) if weights is None else weights
        self.offsets = np.zeros(size) if offsets is None else offsets

    @property
    @abstractmethod
    def prices(self) -> Floats:
        """The prices of a few pulls that are enough to compare all decisions."""

    @property
    def least_round(self) -> float:
        """The price below which a round is not worth its planning."""
        return float(max(self.prices.sum() / 4, 2 * self.prices.max()))

    def ends(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest plausible mean of each arm."""
        return range_ends(None, len(self.weights))

    def add(self, batch: Stats) -> None:
        """Take a round's measurements."""
        self.model.add(batch)

    @abstractmethod
    def first_round(self, left: float) -> Ints | Probes | None:
        """Return the even part of the budget, or None if all decisions can be compared already."""

    @abstractmethod
    def posterior(self, seen: Stats) -> Posterior:
        """Return the belief about the means. `seen` is as for `Learner.best`."""

    @abstractmethod
    def round(self, posterior: Posterior, doubts: Doubts, price: float) -> Ints | Probes | None:
        """Return the pulls for at most `price` that lower the expected loss most, if any."""

    def _even_pulls(self, left: float, least: float, purpose: str) -> int:
        """Return how often the first round makes each pull, or refuse a budget below `least`."""
        require_budget(left, least, purpose)
        return max(int(EVEN_SHARE * left / self.prices.sum()), 1)
