"""Every decision that is close to the best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Mask
from cpe.questions.base import Answer, Claim, Estimates, Lead, Question, checked_margin, within

_TOLERANCE_USED = 0.4
"""A decision is included if it seems to be within the margin and this part of the tolerance."""


@dataclass(frozen=True)
class AllGood(Question):
    """Every decision within `margin` of the best, in the order of their estimates.

    The answer may also hold some that are up to the tolerance further off. The space may have at
    most 1,000 decisions.
    """

    margin: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "margin", checked_margin(self.margin, "margin"))

    def answer(self, estimates: Estimates) -> Answer:
        ranked = _ranked(estimates)
        reach = self.margin + _TOLERANCE_USED * estimates.tolerances[0]
        good = estimates.meet([_near(ranked[0], reach)], ranked)
        claims = [Claim((Lead(decision, self.margin),)) for decision in ranked[good]]
        claims.append(Claim((_near(ranked[0], self.margin),), among=ranked[~good]))
        return Answer(ranked[good], tuple(claims))

    def is_right(self, answer: Answer, truth: Estimates) -> bool:
        ranked = _ranked(truth)
        good = ranked[truth.meet([_near(ranked[0], self.margin)], ranked)]
        allowed = _near(ranked[0], self.margin + truth.tolerances[0])
        complete = within(good, answer.decisions).all()
        return bool(complete and truth.meet([allowed], answer.decisions).all())

    def promise(self, tolerance: Any) -> str:
        return (
            f"Every decision within {self.margin:g} of the best is among these, and none that is "
            f"more than {self.margin + tolerance:g} from it."
        )


def _ranked(estimates: Estimates) -> Mask:
    known = estimates.decisions
    return known[np.argsort(-(known @ estimates.means[0]), kind="stable")]


def _near(best: Mask, margin: float) -> Lead:
    """Return the condition that a rival trails `best` by at most `margin`."""
    return Lead(best, -margin, tolerant=False, or_ties=True)
