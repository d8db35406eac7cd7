"""A fixed budget on single arms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats
from cpe.learners.budget.base import Doubts, Posterior, Spender
from cpe.learners.budget.priors import noise_variances, normal_prior, trust
from cpe.learners.models.arms import ArmModel
from cpe.learners.planning.allocation import off_zero, top_up, whole_pulls
from cpe.noise.base import range_ends


class ByArmSpender(Spender):
    """A spender for feedback that gives values of each arm."""

    def posterior(self, seen: Stats) -> Posterior:
        noise = self._noise(seen.squares, np.maximum(seen.counts - 1, 0), seen)
        return self._shrunk(seen, seen.means, noise, 1 / np.maximum(seen.counts, 1))

    def ends(self) -> tuple[Floats, Floats]:
        return range_ends(self.problem.noise, len(self.weights))

    def _noise(self, squares: Floats, freedom: Ints, stats: Stats) -> Floats | None:
        """Return the variance of a pull of each arm. A proven noise model gives an upper limit."""
        noise = self.problem.noise
        if noise is None or noise.approximate:
            return noise_variances(squares, freedom, self.weights**2)
        most = noise.sigmas(stats) ** 2
        variances = noise_variances(squares, freedom, most)
        return None if variances is None else np.minimum(variances, most)

    def _shrunk(
        self, stats: Stats, means: Floats, noise: Floats | None, parts: Floats
    ) -> Posterior:
        """Return the posterior of means whose errors have these `parts` of a pull's variance.

        The prior is on the values as measured, before weights and offsets.
        """
        used = (self.weights != 0) & (stats.counts > 0)
        weights, trusts, shifts = self.weights[used], np.ones(len(means)), np.zeros(len(means))
        values = (means - self.offsets)[used] / weights
        if noise is None:
            # With one value of each arm, nothing tells noise from real differences.
            noise = self.weights**2 * (values.var() / 2 if used.any() else 0.0)
        elif used.any():
            errors = (noise * parts)[used] / weights**2
            centre, spread = normal_prior(values, errors)
            trusts[used] = trust(spread, errors)
            shifts[used] = weights * (centre - values)
        noise = off_zero(noise, stats, 0.0)
        variances = off_zero(trusts * noise * parts, stats, 0.0)
        return Posterior(means + (1 - trusts) * shifts, variances, noise)


class ArmSpender(ByArmSpender):
    """Each pull is an independent value of one arm."""

    model: ArmModel

    @property
    def prices(self) -> Floats:
        return self.model.costs

    def first_round(self, left: float) -> Ints | None:
        counts = self.model.stats.counts
        if counts.all():
            return None
        least = self.problem.costs[counts == 0].sum()
        each = self._even_pulls(left, least, "measure each arm that matters once")
        return np.clip(each - counts, 0, self.model.room()).astype(np.int64)

    def round(self, posterior: Posterior, doubts: Doubts, price: float) -> Ints | None:
        wanted = np.sqrt(doubts.by_arm(posterior.variances) * posterior.noise / self.prices)
        have = posterior.noise / posterior.variances
        return topped_up(wanted, have, self.model.room(), self.prices, price)


class QuantileSpender(ArmSpender):
    """The variance of a quantile is not known, so its estimate is never shrunk."""

    def posterior(self, seen: Stats) -> Posterior:
        return replace(super().posterior(seen), means=seen.means)


def topped_up(
    wanted: Floats, have: Floats, room: Floats, costs: Floats, price: float
) -> Ints | None:
    """Return whole pulls for at most `price` that bring `have` nearest to a multiple of `wanted`.

    No arm gets more than its `room`. The result is None if no pull is possible.
    """
    pulls = np.zeros(len(room), np.int64)
    while (free := (pulls < room) & (costs <= (left := price - float(pulls @ costs)))).any():
        ideal = top_up(wanted[free], have[free], costs[free], left)
        if not (full := ideal >= room[free]).any():
            pulls[free] = whole_pulls(ideal, costs[free], left)
            break
        filled = np.flatnonzero(free)[full]
        pulls[filled] = room[filled]
    return pulls if pulls.any() else None
