"""What the default learners need to know about one kind of feedback."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.state import Stateful
from cpe.core.stats import Stats
from cpe.learners.base import Problem, worst_ends
from cpe.learners.lost import best_case
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.planning.rivals import Rivals
from cpe.noise import ArmNoise


class Model(Stateful, ABC):
    """The measurements so far, and the estimates and confidence intervals that follow from them.

    A method that takes `seen` answers the `Learner` method of the same name. Attributes are
    replaced and never written to, so a shallow copy stays as it is.

    Attributes:
        problem: What is to be solved.
        stats: The values by arm. The learner stores them, so a model does not.
        share: The part of delta that the intervals may use.
        layout: How the lists of cases meet the space, if arms are compared case by case.
    """

    layout: ListLayout | None = None

    def __init__(self, problem: Problem) -> None:
        self.problem, self.share = problem, 1.0
        self.stats = Stats.empty(problem.oracle.size)

    @property
    def noise(self) -> ArmNoise:
        """The problem's noise model, for code that cannot do without."""
        if self.problem.noise is None:
            raise InputError("a confidence bound needs noise=, such as cpe.Bounded(0, 1)")
        return self.problem.noise

    @property
    def means(self) -> Floats:
        """The estimates that choose the leader and steer the pulls."""
        return self.stats.means

    @property
    def pulls(self) -> int:
        """The number of pulls that `means` rest on."""
        return self.stats.pulls

    @property
    def finite(self) -> bool:
        """Whether each arm's worth is taken over a finite list of cases."""
        return self.problem.cases is not None and not self.problem.cases.sampled

    @property
    def unseen(self) -> Floats | float:
        """The part of each mean that rests on values which have not been measured."""
        return 1.0

    def add(self, batch: Stats) -> None:
        """Take more measurements."""
        self.stats += batch

    def room(self) -> Floats:
        """Return how many more values each arm can give. Only a list of cases runs out."""
        lists = self.problem.cases
        sizes = lists.sizes[lists.of_arm] if lists else np.inf
        return np.asarray(sizes - self.stats.counts, float)

    def exact(self) -> Mask:
        """Return the arms whose means are known exactly."""
        noise, stats = self.noise, self.stats
        noiseless = (noise.sigmas(stats) == 0) & (noise.warm_up(stats) == 0)
        return np.asarray(noiseless & (self.hidden() == 0))

    def hidden(self) -> Floats:
        """Return how far lost values can have moved each of the `means`."""
        return self.problem.lost.hidden(self.stats)

    @abstractmethod
    def gap_variances(self, rivals: Rivals) -> Floats:
        """Return the variance of the estimated gap to each known rival. It only steers."""

    @abstractmethod
    def price(self, batch: Stats) -> float:
        """Return what a round that has not been added yet takes from a budget."""

    def estimates(self, seen: Stats) -> Floats:
        """Return the means to report."""
        return seen.means

    def ranking(self, seen: Stats) -> Floats:
        """Return the means by which the answer is chosen."""
        return self.estimates(seen)

    def identified(self, seen: Stats) -> Mask:
        """Return the arms whose `estimates` mean something by themselves."""
        return np.asarray(seen.counts > 0)

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        """Return ends that hold all the means at all times."""
        radii_of = partial(self.noise.radii, level=self.share * self.problem.delta)
        radii = self.problem.lost.radii(radii_of, seen)
        return self.noise.confine(seen.means - radii), self.noise.confine(seen.means + radii)

    def value(self, decision: Mask, seen: Stats) -> float:
        """Return a decision's estimated value."""
        return float(self.estimates(seen)[decision].sum())

    def value_interval(self, decision: Mask, seen: Stats) -> tuple[float, float]:
        """Return ends for the true `value`, which hold for all decisions at all times."""
        low, high = self.intervals(seen)
        return float(low[decision].sum()), float(high[decision].sum())

    def against(self, decision: Mask, seen: Stats) -> Floats | None:
        """Return weights under which no rival leads `decision` by less than it truly does."""
        return worst_ends(decision, *self.intervals(seen))

    def best_case(self, decision: Mask, lost: Floats) -> Floats | None:
        """Return the means that `decision` can hope for, if values go on being lost as so far."""
        if (worst := self.against(decision, self.stats)) is None:
            return None
        return best_case(decision, self.estimates(self.stats), worst, self.hidden(), lost)

    def concerns(self) -> dict[str, str]:
        """Return a short code and a sentence for each assumption that the data contradict."""
        return {}


def require_budget(left: float, least: float, purpose: str) -> None:
    """Refuse a budget that does not pay for the first round."""
    if left < least:
        raise InputError(f"budget must be at least {least:g}, to {purpose}; got {left:g}")
