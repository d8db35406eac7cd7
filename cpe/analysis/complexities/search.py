"""Arm simplicities G_i over masks: in closed form, from a listing, or by search."""

from __future__ import annotations

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.bracket import Bracket, without_rounding
from cpe.analysis.complexities.branch_and_bound import BranchAndBound
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.ladder import Ladder
from cpe.analysis.exchange.widths import bound_width
from cpe.core.arrays import Floats, Ints, Mask
from cpe.deadlines import Deadline
from cpe.spaces.derived import lead
from cpe.spaces.oracle import Oracle

WIDTH_SECONDS = 30.0
"""The most that one search for the width may take, however long the time limit."""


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
    bracket = _closed_form(oracle, means, grace)
    if bracket is None and (listing := facts.listing_if_better(deadline)):
        bracket = listing.bracket(means, deadline, active)
    if bracket is None:
        bracket = Bracket.open(oracle.size)
        bracket.narrow_by_gaps(means, chen_gaps(oracle, means, grace), oracle.size)
        if oracle.bounds_in_bulk and bracket.undecided(active).any():
            with until(deadline.share(1 / 3)):
                Ladder(facts, means, bracket).climb_in_bulk()
        _branch(facts, means, bracket, deadline, active)
    return bracket.leader(active), not bracket.undecided(active).any()


def _closed_form(oracle: Oracle, means: Floats, deadline: Deadline) -> Bracket | None:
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


def _branch(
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


class Schedule:
    """Shares one time limit among the simplicities, Chen's gaps and the width.

    It takes the cheap steps first. A step that was cut short gets what the later ones leave.

    Attributes:
        bracket: Bounds on each G_i.
        gaps: Chen's gaps, with NaN for those that are not known.
        width: Bounds on the width.
    """

    def __init__(self, oracle: Oracle, means: Floats, deadline: Deadline) -> None:
        self._oracle, self._facts, self._means = oracle, SpaceFacts(oracle), means
        self._deadline, self._grace = deadline, deadline.at_least(GRACE)
        self.bracket = Bracket.open(oracle.size)
        self.gaps = np.full(oracle.size, np.nan)
        self.width = 0, oracle.size

    def run(self) -> None:
        """Work until all is exact, or the time is up."""
        means, deadline, width_is_final = self._means, self._deadline, False
        with until(self._grace.share(1 / 2)):
            if (width := self._oracle.width()) is not None:
                self.width = width, width
        if exact := _closed_form(self._oracle, means, self._grace):
            self.bracket = exact
        elif listing := self._facts.listing_if_better(deadline):
            self.gaps = listing.gaps(means)
            self.bracket = listing.bracket(means, deadline.share(9 / 10))
        else:
            self._bound_at_once()
            self._find_gaps(deadline.share(1 / 2))
            width_is_final = self._find_width(1 / 6)
            self.bracket.narrow_by_gaps(means, self.gaps, self.width[1])
            _branch(self._facts, means, self.bracket, deadline)
        self._find_gaps(self._grace.share(9 / 10))
        if not width_is_final:
            self._find_width(1)

    def _bound_at_once(self) -> None:
        oracle, ladder = self._oracle, Ladder(self._facts, self._means, self.bracket)
        # Gaps leave the signs of the means alone, which keeps an expensive solve cheap.
        if oracle.provides("flip_costs") or oracle.exact_is_slow:
            self._find_gaps(self._grace.share(9 / 10))
            self.bracket.narrow_by_gaps(self._means, self.gaps, oracle.size)
        else:
            with until(self._grace):
                ladder.begin()
        with until(self._deadline.share(1 / 2)):
            ladder.run()

    def _find_gaps(self, deadline: Deadline) -> None:
        """Find the gaps that are missing, those of the hardest arms first."""
        arms = np.lexsort((self.bracket.lower, self.bracket.upper))
        if (arms := arms[np.isnan(self.gaps[arms])]).size:
            self.gaps = np.fmin(self.gaps, chen_gaps(self._oracle, self._means, deadline, arms))

    def _find_width(self, share: float) -> bool:
        """Narrow the width in that share of the time left. Return whether more would not help."""
        seconds = min(self._deadline.left * share, WIDTH_SECONDS)
        deadline = Deadline(seconds)
        self.width = low, high = bound_width(self._facts, deadline, self._grace, self.width)
        return low == high or seconds == WIDTH_SECONDS or deadline.left > seconds / 2
