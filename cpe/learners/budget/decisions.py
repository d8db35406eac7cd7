"""A fixed budget on whole decisions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.budget.arms import ByArmSpender
from cpe.learners.budget.base import Doubts, Posterior, Spender
from cpe.learners.budget.priors import normal_prior, trust
from cpe.learners.feedback import Probes
from cpe.learners.models.decisions.covers import richest, sums_by_row
from cpe.learners.models.decisions.model import DecisionModel, TotalModel
from cpe.learners.models.decisions.tally import distinct
from cpe.learners.planning.allocation import off_zero
from cpe.learners.planning.tuning import BUDGET

_NO_RANK = 1e-11


class DecisionSpender(Spender):
    """A pull is a whole decision."""

    model: DecisionModel

    @cached_property
    def prices(self) -> Floats:
        return self.problem.prices(self.model.essentials)

    def first_round(self, left: float) -> Probes | None:
        if (first := self.model.first_pulls()) is None:
            return None
        purpose = f"pull the {len(first.counts)} decisions that are needed to compare all"
        each = self._even_pulls(left, self.problem.prices(first.decisions).sum(), purpose)
        return Probes(first.decisions, each * first.counts)

    def _repeats(self, prices: Floats, price: float, left: float) -> Floats:
        """Return how often a decision is pulled each time that it is picked for a round."""
        picks = max(BUDGET.picks, len(self.prices) // 2)
        return np.minimum(np.ceil(price / picks / prices), np.floor(left / prices))


class PartSpender(DecisionSpender, ByArmSpender):
    """A pull gives a value for each arm of the decision."""

    def posterior(self, seen: Stats) -> Posterior:
        posterior = super().posterior(seen)
        variances = np.where(seen.counts > 0, posterior.variances, posterior.variances.min())
        return replace(posterior, variances=variances)

    def round(self, posterior: Posterior, doubts: Doubts, price: float) -> Probes | None:
        """Pick one decision after another, each for the most gain at its price."""
        problem, counts = self.problem, self.model.stats.counts
        needs = doubts.by_arm(posterior.variances) * posterior.noise * (counts > 0)
        have = np.maximum(posterior.noise / posterior.variances, 1)
        known = np.vstack(
            [doubts.leader, doubts.drawn, self.model.essentials[self.prices.argmin()]]
        )
        prices, left = problem.prices(known), price
        picked: list[Mask] = []
        repeats: list[int] = []
        while (able := prices <= left).any():
            gains = needs / (have * (have + 1))
            gains /= gains.max()
            rates = np.where(able, sums_by_row(known, gains) / prices, -1)
            decision = known[rates.argmax()]
            # This is a step of Dinkelbach's method, for the best ratio.
            worth = gains - rates.max() * problem.costs
            slow = problem.oracle.exact_is_slow
            found = richest(problem.oracle, gains) if slow else problem.oracle.argmax(worth)
            if found is not None and (cost := problem.prices(found)) <= left:
                decision = found if gains @ found > rates.max() * cost else decision
            picked.append(decision)
            repeats.append(int(self._repeats(cost := problem.prices(decision), price, left)))
            left -= repeats[-1] * float(cost)
            have = have + repeats[-1] * decision
        return _probes(np.array(picked), np.array(repeats))


@dataclass(frozen=True, eq=False)
class TotalPosterior(Posterior):
    """A belief with correlated errors. `noise` has one entry, for a pull's total.

    Attributes:
        root: R, such that R·Rᵀ is the covariance of the errors.
        middle: The average of the decisions that were pulled.
    """

    root: Floats
    middle: Floats

    def draw(self, rng: np.random.Generator) -> Floats:
        error: Floats = self.root @ rng.normal(size=self.root.shape[1])
        return error

    def deviation(self, signs: Floats) -> float:
        return float(np.linalg.norm(signs @ self.root))


class TotalSpender(DecisionSpender):
    """A pull gives one number, so the posterior is that of a ridge regression."""

    model: TotalModel

    def posterior(self, seen: Stats) -> TotalPosterior:
        record, noise = self.model.record, self.problem.noise
        decisions, counts = record.tally.decisions, record.tally.totals.counts
        middle = counts @ decisions / max(counts.sum(), 1)
        rows: Floats = decisions - middle
        precisions, axes = np.linalg.eigh((rows.T * counts) @ rows)
        measured = precisions > _NO_RANK * max(precisions[-1], 1)
        precisions, axes = precisions[measured], axes[:, measured]
        fitted = (record.means - self.offsets) @ axes
        # The arms' common level only shows where decisions differ in size.
        level = axes.sum(axis=0)
        if (size := precisions @ level**2) > _NO_RANK * precisions.sum():
            fitted -= level * ((precisions * level) @ fitted / size)
        residuals, trusts = record.noisy, np.ones(len(fitted))
        proven = noise if noise and not noise.approximate else None
        if not len(fitted) or not (proven or residuals.counts[0] > 1):
            variance = np.array([precisions @ fitted**2 / (2 * max(len(fitted), 1))])
        else:
            variance = proven.sigmas(residuals) ** 2 if proven else residuals.variances
            errors = variance / precisions
            trusts = trust(normal_prior(fitted, errors, centred=True)[1], errors)
        variance = off_zero(variance, record.outline, 0.0)
        root = axes * np.sqrt(trusts * variance / precisions)
        means = record.means - axes @ ((1 - trusts) * fitted)
        variances = off_zero((root**2).sum(axis=1), record.outline, 0.0)
        return TotalPosterior(means, variances, variance, root, middle)

    def round(self, posterior: Posterior, doubts: Doubts, price: float) -> Probes | None:
        assert isinstance(posterior, TotalPosterior)
        if not posterior.root.size:
            return None
        root = posterior.root / np.sqrt(posterior.noise)
        gaps = (doubts.drawn - doubts.leader.astype(float)) @ root
        errors = np.linalg.norm(gaps, axis=1)
        gaps = gaps[errors > 0] * np.sqrt(doubts.weights[errors > 0] / errors[errors > 0])[:, None]
        arms = root * np.sqrt(doubts.by_arm(posterior.variances))[:, None]
        if gaps.size:
            arms *= np.sqrt(BUDGET.single_arms) * np.linalg.norm(gaps) / np.linalg.norm(arms)
        targets = np.vstack([gaps, arms])
        pool = self._pool(doubts, root @ targets.T, posterior.middle)
        rows = (pool - posterior.middle) @ root
        # In units of the noise: the covariances of the pool's totals, and theirs with the targets.
        among, with_targets = rows @ rows.T + 1 / self.model.pulls, rows @ targets.T
        prices, counts, left = self.problem.prices(pool), np.zeros(len(pool), np.int64), price
        while (able := prices <= left).any():
            repeats = np.maximum(self._repeats(prices, price, left), 1)
            spreads = 1 / repeats + np.maximum(among.diagonal(), 0)
            gains = (with_targets**2).sum(axis=1) / (spreads * repeats * prices)
            row = int(np.where(able, gains, -1).argmax())
            counts[row] += int(repeats[row])
            left -= repeats[row] * prices[row]
            step = among[row] / spreads[row]
            with_targets -= np.outer(step, with_targets[row])
            among -= np.outer(step, among[row])
        return _probes(pool, counts)

    def _pool(self, doubts: Doubts, slopes: Floats, middle: Floats) -> Mask:
        """Return decisions worth pulling: the known ones, and extremes along the open questions."""
        oracle = self.problem.oracle
        rng = np.random.default_rng([self.problem.seed, self.model.pulls, 1])
        found = []
        for _ in range(len(doubts.drawn) // 2):
            direction = slopes @ rng.normal(size=slopes.shape[1])
            for sign in 1, -1:
                found.append(oracle.good_leader(sign * direction))
                found.append(oracle.good_leader(slopes @ ((found[-1] - middle) @ slopes)))
        cheapest = self.model.essentials[np.argsort(self.prices, kind="stable")[: len(found)]]
        return distinct(np.vstack([doubts.leader, doubts.drawn, *found, cheapest]))[0]


def _probes(decisions: Mask, counts: Ints) -> Probes | None:
    if not counts.any():
        return None
    pulled, rows = distinct(decisions[counts > 0])
    return Probes(pulled, np.bincount(rows, counts[counts > 0]).astype(np.int64))
