"""Arm simplicities G_i over masks: in closed form, from a listing, or by search."""

from __future__ import annotations

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.bracket import Bracket, without_rounding
from cpe.analysis.complexities.branch_and_bound import BranchAndBound
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.ladder import Ladder
from cpe.core.arrays import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe.spaces.derived import lead
from cpe.spaces.oracle import Oracle


def simplest_arm(
    oracle: Oracle,
    means: Floats,
    active: Mask,
    time_limit: float | None,
    facts: SpaceFacts | None = None,
) -> tuple[int, bool]:
    """Return the active arm with the largest G_i, the first among ties, and whether that is proven.

    Bounds are refined only until one arm leads. If the time runs out first, the arm is the
    one with the largest proven lower bound.

    Args:
        oracle: The space.
        means: The means.
        active: The arms to choose from; at least one.
        time_limit: The seconds to spend, or None for no limit.
        facts: A `SpaceFacts` of this oracle, so that repeated calls list the space only once.
    """
    deadline = Deadline(time_limit)
    if active.sum() == 1:
        return int(active.argmax()), True
    facts, grace = facts or SpaceFacts(oracle), deadline.at_least(GRACE)
    bracket = closed_form(oracle, means, grace)
    if bracket is None and (listing := facts.listing_if_better(deadline)):
        bracket = listing.bracket(means, deadline, active)
    if bracket is None:
        bracket = Bracket.open(oracle.size)
        bracket.narrow_by_gaps(means, chen_gaps(oracle, means, grace), oracle.size)
        if oracle.bounds_in_bulk and bracket.undecided(active).any():
            with until(deadline.share(1 / 3)):
                Ladder(facts, means, bracket).climb_in_bulk()
        branch(facts, means, bracket, deadline, active)
    return bracket.leader(active), not bracket.undecided(active).any()


def closed_form(oracle: Oracle, means: Floats, deadline: Deadline) -> Bracket | None:
    """Return the exact simplicities, if the space has a closed form."""
    with until(deadline):
        if (simplicities := oracle.simplicities(means)) is not None:
            exact = without_rounding(simplicities, means)
            return Bracket(exact, exact.copy())
    return None


def chen_gaps(
    oracle: Oracle, means: Floats, deadline: Deadline, arms: Ints | None = None
) -> Floats:
    """Return the flip costs of `arms` in turn, or of all. NaN marks those that were not reached."""
    gaps = np.full(oracle.size, np.nan)
    with until(deadline):
        if oracle.provides("flip_costs"):
            return oracle.flip_costs(means)
        best = oracle.argmax(means)
        for arm in range(oracle.size) if arms is None else arms.tolist():
            rival = oracle.argmax_flipping(means, best, arm)
            gaps[arm] = np.inf if rival is None else max(lead(means, best, rival), 0.0)
    return gaps


def branch(
    facts: SpaceFacts,
    means: Floats,
    bracket: Bracket,
    deadline: Deadline,
    contest: Mask | None = None,
) -> None:
    """Narrow a bracket arm by arm, without listing the space."""
    if bracket.undecided(contest).any() and not deadline.passed:
        with until(deadline):
            BranchAndBound(facts.oracle, facts.rules, means, bracket).run(contest)
