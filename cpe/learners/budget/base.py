"""What `Design` needs from a kind of feedback. All of it is heuristic."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Stateful
from cpe.core.stats import Stats
from cpe.learners.feedback import Probes
from cpe.learners.models.base import Model, require_budget
from cpe.learners.planning.tuning import BUDGET, EVEN_SHARE
from cpe.noise.base import range_ends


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
        floor = BUDGET.unseen_doubt * np.minimum(errors[top] / errors, 1)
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
