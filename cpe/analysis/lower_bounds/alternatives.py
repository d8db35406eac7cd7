"""The nearest means under which another decision is best."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cpe.analysis.common.inputs import read_means, read_sizes, read_tolerance
from cpe.analysis.common.timing import GRACE, or_refuse, until
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.lower_bounds.near_rivals import CALLS_PER_ARM, NearRivals
from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, Decision
from cpe.core.objective import Objective
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.derived import lead
from cpe.spaces.oracle import Oracle

LISTED = 2_000
"""A search that is used many times lists a space of up to this many decisions."""


@dataclass(frozen=True, eq=False)
class Alternative:
    """The means that are hardest to tell from given ones, among those with another answer.

    Attributes:
        best: The best decision under the given means.
        rival: The decision that catches up with it, or None if none can.
        means: The nearest means by arm under which the rival leads by the tolerance.
        divergence: Σ n_i·(change of mean i)²/(2σ_i²), in nats; infinite without a rival.
        exact: Whether no other rival is nearer. If not, `divergence` is an upper bound.
    """

    best: Decision
    rival: Decision | None
    means: ByArm
    divergence: float
    exact: bool


class Nearest(NamedTuple):
    """An `Alternative` in arrays."""

    best: Mask
    rival: Mask | None
    means: Floats
    divergence: float
    exact: bool


def nearest_alternative(
    space: DecisionSpace,
    means: Any,
    sigma: Any,
    counts: Any = 1,
    *,
    tolerance: float = 0.0,
    minimize: bool = False,
    weights: Any = None,
    offsets: Any = None,
    time_limit: float | None = 10,
) -> Alternative:
    """Return the nearest means under which another decision is best, for Gaussian noise.

    With the empirical means and the pulls so far, the divergence is the generalised likelihood
    ratio by which Track-and-Stop stops. The space is not listed.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        sigma: The standard deviation of one pull: a number, or one for each arm.
        counts: The pulls of each arm, or their shares.
        tolerance: By how much the other decision must lead.
        minimize: Whether a smaller total is better.
        weights: What each mean counts for in a decision's value: a mapping by arm.
        offsets: A known amount that each arm adds to that value.
        time_limit: The seconds to spend, or None for no limit.

    Raises:
        TooLargeError: The time ran out before even the best decision was known.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> found = cpe.analysis.nearest_alternative(space, [1, 0.5, 0], sigma=1, counts=16)
        >>> found.rival, found.means, found.divergence
        (frozenset({'b'}), {'a': 0.75, 'b': 0.75, 'c': 0.0}, 1.0)
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    objective, arms = Objective.of(oracle.arms, weights, offsets, minimize), oracle.arms
    given, margin = arms.vector(means, "means"), read_tolerance(tolerance)
    scores, pulls = read_means(oracle, given, objective), read_sizes(oracle, counts, "counts")
    sigmas = read_sizes(oracle, sigma, "sigma") * np.abs(objective.weights)
    unit = float(sigmas.max(initial=0.0)) or 1.0
    with np.errstate(divide="ignore", over="ignore"):
        variances = (sigmas / unit) ** 2 / np.where(sigmas > 0, pulls, 1.0)
    grace = deadline.at_least(GRACE)
    with or_refuse(grace, "which decision is best"):
        question = _NearestQuery(oracle, scores, variances, margin, unit)
    with until(grace):
        question.search(math.inf)
    found = question.answer()
    moved = np.where(found.means == scores, given, objective.means(found.means))
    rival = None if found.rival is None else arms.labels(found.rival)
    best = arms.labels(found.best)
    return Alternative(best, rival, ByArm(arms, moved), found.divergence, found.exact)


class AlternativeSearch:
    """`nearest_alternative` over masks, for a learner that asks in every round.

    An answer depends on neither the clock nor earlier questions.

    Args:
        oracle: The space, such as a learner's `problem.oracle`.
    """

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._facts = SpaceFacts(oracle)

    def nearest(self, means: Floats, variances: Floats, tolerance: float = 0.0) -> Nearest:
        """Return the nearest alternative.

        Args:
            means: The means, to be maximised.
            variances: σ_i²/n_i, which is infinite for an arm without pulls.
            tolerance: By how much the other decision must lead.
        """
        question = _NearestQuery(self._oracle, means, variances, tolerance, 1.0)
        listing = self._facts.listing(Deadline(None), LISTED)
        if listing and np.isfinite(variances).all():
            question.choose(listing.rows)
        else:
            question.search(CALLS_PER_ARM * self._oracle.size)
        return question.answer()


class _NearestQuery:
    """One search for the nearest rival, which has an answer whenever it is cut short."""

    def __init__(
        self, oracle: Oracle, means: Floats, variances: Floats, tolerance: float, unit: float
    ) -> None:
        self._oracle, self._means, self._best = oracle, means, oracle.argmax(means)
        self._variances, self._tolerance, self._unit = variances, tolerance, unit
        self._rival: Mask | None = None
        self._exact = False

    def choose(self, rows: Mask) -> None:
        """Take the nearest of all decisions."""
        flips = rows != self._best
        gaps = flips @ np.where(self._best, self._means, -self._means) + self._tolerance
        deviations = np.sqrt(flips @ self._variances)
        noisy = np.flatnonzero(deviations)
        if noisy.size:
            self._rival = rows[noisy[(gaps[noisy] / deviations[noisy]).argmin()]]
        self._exact = True

    def search(self, calls: float) -> None:
        """Find the nearest rival through the oracle."""
        unpulled = np.isinf(self._variances)
        if unpulled.any():
            rival = self._oracle.argmax(np.where(self._best, -1.0, 1.0) * unpulled)
            if (rival != self._best)[unpulled].any():
                self._rival, self._exact = rival, True
                return
        variances = np.where(unpulled, 0.0, self._variances)
        rivals = NearRivals(
            self._oracle, self._means, self._best, variances, self._tolerance, self._unit
        )
        for rival in rivals.below(math.inf, calls, nearest=True):
            self._rival = rival
        self._exact = rivals.complete

    def answer(self) -> Nearest:
        """Move the means toward the rival, each in proportion to its variance."""
        best, rival = self._best, self._rival
        if rival is None:
            return Nearest(best, None, self._means, math.inf, self._exact)
        gap = max(lead(self._means, best, rival), 0.0) + self._tolerance
        variances = np.where(rival != best, self._variances, 0.0)
        total = float(variances.sum())
        shares = np.isinf(variances) if math.isinf(total) else variances
        means = self._means + np.where(best, -gap, gap) * (shares / shares.sum())
        scaled = gap / self._unit
        return Nearest(best, rival, means, scaled / total * scaled / 2, self._exact)
