"""Arm simplicities G_i over masks: in closed form, from a listing, or by search."""

from __future__ import annotations

import numpy as np

from cpe.analysis.simplicity.bracket import Bracket, without_rounding
from cpe.analysis.simplicity.branch_and_bound import Search
from cpe.analysis.simplicity.ratios import favouring
from cpe.analysis.simplicity.survey import Survey
from cpe.arrays import Floats, Mask
from cpe.deadlines import Deadline
from cpe.derived import lead
from cpe.oracle import Oracle

NOISE = 2.0**-42
"""A generous bound on the rounding in a space's totals, as a part of the sum of all |μ_i|."""

GRACE = 1.0
"""Chen's gaps may always take this many seconds, since every bound starts from them."""

RUNG = 1.25
"""The ratio between the levels at which all arms are bounded at once."""


def simplest_arm(
    oracle: Oracle,
    means: Floats,
    active: Mask,
    time_limit: float | None,
    survey: Survey | None = None,
) -> tuple[int, bool]:
    """Return the active arm with the largest G_i, the first among ties, and whether that is proven.

    Bounds are refined only until one arm leads. If the time runs out first, the arm is the
    one with the largest proven lower bound.

    Args:
        oracle: The space.
        means: The means.
        active: The arms to choose from; at least one.
        time_limit: The seconds to spend, or None for no limit.
        survey: A `Survey` of this oracle, so that repeated calls list the space only once.
    """
    deadline = Deadline(time_limit)
    if active.sum() == 1:
        return int(active.argmax()), True
    survey = survey or Survey(oracle)
    bracket = closed_form(oracle, means)
    if bracket is None and (listing := survey.listing_if_better(deadline)):
        bracket = listing.bracket(means, deadline, active)
    if bracket is None:
        bracket = from_gaps(means, chen_gaps(oracle, means, deadline), oracle.size)
        refine(survey, means, bracket, deadline, active)
    return bracket.leader(active), not bracket.undecided(active).any()


def closed_form(oracle: Oracle, means: Floats) -> Bracket | None:
    """Return the exact simplicities, if the space has a closed form."""
    simplicities = oracle.simplicities(means)
    if simplicities is None:
        return None
    exact = without_rounding(simplicities, means)
    return Bracket(exact, exact.copy())


def chen_gaps(oracle: Oracle, means: Floats, deadline: Deadline) -> Floats:
    """Return the flip costs. Where each takes a call, NaN marks those that time did not reach."""
    if oracle.provides("flip_costs"):
        return oracle.flip_costs(means)
    deadline = deadline.at_least(GRACE)
    best, gaps = oracle.argmax(means), np.full(oracle.size, np.nan)
    for arm in range(oracle.size):
        if deadline.passed:
            break
        rival = oracle.argmax_flipping(means, best, arm)
        gaps[arm] = np.inf if rival is None else max(lead(means, best, rival), 0.0)
    return gaps


def from_gaps(means: Floats, gaps: Floats, width: int) -> Bracket:
    """Bound each G_i by Chen's gap, and by that over a bound on the width (Theorem 3)."""
    noise = NOISE * np.abs(means).sum()
    lower = np.where(gaps > noise, gaps / max(width, 1), 0.0)
    return Bracket(lower, np.where(np.isnan(gaps), np.inf, 2 * (gaps + noise)))


def refine(
    survey: Survey, means: Floats, bracket: Bracket, deadline: Deadline, contest: Mask | None = None
) -> None:
    """Narrow a bracket without listing the space."""
    oracle = survey.oracle
    if deadline.passed or not bracket.undecided(contest).any():
        return
    if oracle.bounds_in_bulk:
        _raise_together(oracle, means, bracket.lower, deadline.share(1 / 3))
    if not deadline.passed:
        Search(oracle, survey.rules, means, bracket).run(deadline, contest)


def _raise_together(oracle: Oracle, means: Floats, lower: Floats, deadline: Deadline) -> None:
    """Raise all lower bounds toward the least (μ* − μ_U)/|U⊕U*| over the U that flip each arm.

    An arm's excess at level λ is the most of λ|U⊕U*| − (μ* − μ_U) over those U. It is convex
    in λ and negative below that ratio, so a chord between two levels crosses zero below it.
    """
    best, nothing = oracle.argmax(means), np.zeros(oracle.size, bool)
    levels = lower[np.isfinite(lower) & (lower > 0)]
    if not levels.size:
        return
    # Below the least normal float, a rung could round to the one before it.
    level, last_level = max(levels.min(), np.median(levels) / 2**10, np.finfo(float).tiny), 0.0
    last_excess = np.zeros(oracle.size)
    rising = np.isfinite(lower)
    while rising.any() and not deadline.passed:
        weights = favouring(means, best, -level)
        inside, outside = oracle.value_bounds(weights, nothing, nothing)
        excess = np.where(best, outside, inside) - weights[best].sum()
        excess += NOISE * np.abs(weights).sum()
        crossed = rising & (excess >= 0) & (last_excess < 0)
        part = last_excess[crossed] / (last_excess[crossed] - excess[crossed])
        lower[crossed] = np.maximum(lower[crossed], last_level + part * (level - last_level))
        rising &= (excess < 0) & np.isfinite(excess)
        lower[rising] = np.maximum(lower[rising], level)
        last_level, last_excess = level, excess
        level = max(level * RUNG, lower[rising].min(initial=np.inf))
