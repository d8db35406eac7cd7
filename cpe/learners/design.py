"""The default learner for a fixed budget. docs/explanation/budget.md describes the method."""

from __future__ import annotations

import math
from itertools import cycle

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.budget.arms import ArmSpender, QuantileSpender
from cpe.learners.budget.base import Doubts, Posterior, Spender
from cpe.learners.budget.cases import CaseSpender
from cpe.learners.budget.decisions import PartSpender, TotalSpender
from cpe.learners.feedback import Probes
from cpe.learners.models.arms import ArmModel
from cpe.learners.models.base import Model
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.models.decisions.model import PartModel, TotalModel
from cpe.learners.models.learner import ModelLearner
from cpe.learners.models.quantiles import QuantileModel
from cpe.learners.planning.pacing import Pacing, round_price
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import BUDGET, EVEN_SHARE, GROWTH

_SPENDERS: dict[type[Model], type[Spender]] = {
    ArmModel: ArmSpender,
    QuantileModel: QuantileSpender,
    CaseModel: CaseSpender,
    PartModel: PartSpender,
    TotalModel: TotalSpender,
}


class Design(ModelLearner):
    """Spend a fixed budget so that the answer loses little against the best decision.

    It spends a tenth evenly. In each later round it draws plausible means, solves the problem for
    each draw, and measures where those solutions differ from its leader. It answers with the best
    decision by its estimates, which draw little-measured arms toward the average. It serves every
    kind of feedback, and needs only `argmax`.

    This is a heuristic: it has no proven error bound. With `noise=`, the result's `gap_bound` is
    proven all the same.
    """

    goals = ("budget",)
    state_version = 3
    left: Saved[float]
    temperature: Saved[float]
    spender: Saved[Spender]

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.spender = _SPENDERS[type(self.model)](self.model)
        self.left, self.temperature = float(problem.budget or 0), 1.0

    def ask(self) -> Ints | Probes | None:
        spender, budget = self.spender, self.problem.budget or 0.0
        if (first := spender.first_round(self.left)) is not None:
            return first
        if self.left < spender.prices.min():
            return None
        spent = max(budget - self.left, EVEN_SHARE * budget)
        price = round_price(spent, spender.least_round, self.left)
        if (
            self.slots * (mean_price := float(spender.prices.mean()))
            <= budget / BUDGET.least_rounds
        ):
            pacing = Pacing(GROWTH, 0, self.slots)
            price = min(pacing.filling_price(price, mean_price, self.model.pulls), self.left)
        posterior = spender.posterior(self.stats)
        return spender.round(posterior, self._doubts(posterior), price)

    def tell(self, batch: Stats) -> None:
        self.left -= self.model.price(batch)
        self.spender.add(batch)

    def refund(self, amount: float) -> None:
        self.left += amount

    def best(self, seen: Stats) -> Mask:
        return self._best(self.estimates(seen))

    def estimates(self, seen: Stats) -> Floats:
        return self.spender.posterior(seen).means

    def _best(self, means: Floats) -> Mask:
        """Return the best decision. Where solves are heuristic, the last draws may know better."""
        oracle = self.problem.oracle
        return self.rivals.best(oracle, means) if self.rivals.count else oracle.good_leader(means)

    def _doubts(self, posterior: Posterior) -> Doubts:
        """Solve the problem for pairs of opposite draws from the posterior.

        While the draws agree with the leader, the temperature rises, which widens them. So the
        nearest rivals are found however clear the leader is.
        """
        oracle = self.problem.oracle
        leader = self._best(posterior.means)
        rng = np.random.default_rng([self.problem.seed, self.model.pulls])
        low, high = self.spender.ends()
        room = posterior.means - low, high - posterior.means
        scale = 1 + BUDGET.taper * (self.left / (self.problem.budget or 1.0) - 0.5)
        effort = min((1000 / oracle.size) ** 0.5, 1) / (1 + oracle.exact_is_slow)
        least_pairs = min(math.ceil(effort * BUDGET.most_pairs), oracle.size // 2)
        found: list[Mask] = []
        weights: list[float] = []
        agreeing = differing = 0
        for pairs, width in enumerate(cycle(BUDGET.widths), 1):
            error = scale * self.temperature * width * posterior.draw(rng)
            pair = [oracle.good_leader(posterior.means + _bent(e, *room)) for e in (error, -error)]
            found += pair
            for rival in pair:
                # A hot draw also reaches rivals that are far behind, so those count for less.
                power = BUDGET.clarity * (1 - self.temperature**-2)
                clarity = posterior.clarity(leader, rival) if power else 1.0
                weights.append(width**-BUDGET.discount * max(clarity, 1.0) ** -power)
            agreeing = agreeing + 1 if (np.array(pair) == leader).all() else 0
            differing += not agreeing
            step = BUDGET.warming**agreeing if agreeing else BUDGET.cooling
            self.temperature = max(self.temperature * step, 1.0)
            if self.temperature > BUDGET.hottest:
                self.temperature = 1.0  # No noise has shown yet, but a rare event may change that.
                break
            if differing >= BUDGET.differing and pairs >= max(least_pairs, len(BUDGET.widths)):
                break
        self.rivals = Rivals.none(oracle.size)
        self.rivals.follow(leader)
        self.rivals.add(found)
        return Doubts(leader, np.array(found), np.array(weights))


def _bent(errors: Floats, below: Floats, above: Floats) -> Floats:
    """Bend errors so that they stay within that much room. Near an end, values vary less."""
    room = np.where(errors > 0, above, below)
    if not (bent := np.isfinite(room) & (room > 0)).any():
        return errors
    errors = errors.copy()
    errors[bent] = room[bent] * np.tanh(errors[bent] / room[bent])
    return errors
