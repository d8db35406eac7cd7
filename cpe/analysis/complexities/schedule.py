"""How one time limit is shared among the simplicities, Chen's gaps and the width."""

from __future__ import annotations

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.bracket import Bracket
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.ladder import Ladder
from cpe.analysis.complexities.search import branch, chen_gaps, closed_form
from cpe.analysis.exchange.width_search import bound_width
from cpe.core.arrays import Floats
from cpe.deadlines import Deadline
from cpe.spaces.oracle import Oracle

WIDTH_SECONDS = 30.0
"""The most that one search for the width may take, however long the time limit."""


class Schedule:
    """Takes the cheap steps first. A step that was cut short gets what the later ones leave.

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
        if exact := closed_form(self._oracle, means, self._grace):
            self.bracket = exact
        elif listing := self._facts.listing_if_better(deadline):
            self.gaps = listing.gaps(means)
            self.bracket = listing.bracket(means, deadline.share(9 / 10))
        else:
            self._bound_at_once()
            self._find_gaps(deadline.share(1 / 2))
            width_is_final = self._find_width(1 / 6)
            self.bracket.narrow_by_gaps(means, self.gaps, self.width[1])
            branch(self._facts, means, self.bracket, deadline)
        self._find_gaps(self._grace.share(9 / 10))
        if not width_is_final:
            self._find_width(1)

    def _bound_at_once(self) -> None:
        oracle, ladder = self._oracle, Ladder(self._facts, self._means, self.bracket)
        # Gaps leave the signs of the means alone, which keeps an expensive solve cheap.
        if oracle.provides("flip_costs") or oracle.exact_is_dear:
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
