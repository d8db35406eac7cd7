"""What a result reports of a question."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.learners.questions.scores import scored_ends
from cpe.questions.base import Answer
from cpe.questions.inquiry import Inquiry


@dataclass(frozen=True, eq=False)
class Conclusions:
    """The answer as things stand, and what is known of each metric.

    Attributes:
        inquiry: What was asked.
        answer: The answer, or None before the first round.
        gap_bound: A tolerance with which the answer is proven, or infinity.
        in_doubt: The arms that enter a claim that is not proven.
        means: Each metric's estimates by arm, as measured.
        intervals: Ends for them, which hold for all arms and metrics at all times.
        difference: For a verdict, the first decision's value less the second's, and its ends.
    """

    inquiry: Inquiry
    answer: Answer | None
    gap_bound: float
    in_doubt: Mask
    means: dict[str, Floats]
    intervals: dict[str, tuple[Floats, Floats]]
    difference: tuple[float, float, float] | None = None

    def total(self, decision: Mask) -> tuple[float, float, float]:
        """Return a decision's value under the question, and its ends."""
        inquiry, score = self.inquiry, self.inquiry.scores[0]
        if score.metric is None:
            means = low = high = np.asarray(inquiry.objective)
        else:
            means, (low, high) = self.means[score.metric], self.intervals[score.metric]
        value = inquiry.question.value
        rows = score.scoring.scores(means), *scored_ends(score.scoring, low, high)
        total, *ends = (score.scoring.sign * float(value(row[decision])) for row in rows)
        return total, min(total, *ends), max(total, *ends)
