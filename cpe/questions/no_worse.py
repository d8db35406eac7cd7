"""Whether one decision is no worse than another: a test of non-inferiority."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Decision, as_label
from cpe.questions.base import Answer, Claim, Estimates, Lead, Question, checked_margin, to_within
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True, repr=False)
class NoWorse(Question):
    """True if `candidate` trails the baseline by at most `margin`, and False if by more.

    Where the difference is within the tolerance of the margin, either answer may be given.

    Args:
        candidate: A decision, as a set or list of arms. A lone label is the decision of that arm.
        than: The baseline, in the same form.
        margin: How much worse still counts as no worse.
    """

    candidate: Any
    _: KW_ONLY
    than: Any
    margin: float = 0.0

    def __post_init__(self) -> None:
        for name in "candidate", "than":
            given = getattr(self, name)
            arms = given if isinstance(given, set | frozenset | list) else [given]
            object.__setattr__(self, name, frozenset(map(as_label, arms)))
        object.__setattr__(self, "margin", checked_margin(self.margin, "margin"))
        if self.candidate == self.than:
            raise InputError("NoWorse needs two different decisions; got the same one twice")

    def __repr__(self) -> str:
        candidate, than = (sorted(arms, key=repr) for arms in (self.candidate, self.than))
        return f"NoWorse({candidate!r}, than={than!r}, margin={self.margin!r})"

    def listed(self, oracle: Oracle) -> Mask:
        every, rows = Arms(oracle.space.arms), []
        for what, labels in ("candidate", self.candidate), ("baseline", self.than):
            mask = every.mask(labels)
            if (mask > oracle.shown).any() or not oracle.contains(mask[oracle.shown]):
                raise InputError(f"the {what} {every.pick(mask)} is not a decision of the space")
            rows.append(mask[oracle.shown])
        return np.array(rows)

    def answer(self, estimates: Estimates) -> Answer:
        both = candidate, baseline = estimates.decisions
        if estimates.meet([Lead(candidate, self.margin, tolerant=False)], baseline[None])[0]:
            worse = Claim((Lead(baseline, -self.margin, or_ties=True),), among=candidate[None])
            return Answer(both, (worse,), verdict=False)
        no_worse = Claim((Lead(candidate, self.margin),), among=baseline[None])
        return Answer(both, (no_worse,), verdict=True)

    def labelled(self, answer: Answer, arms: Arms) -> bool | None:
        return answer.verdict

    def sentences(self, labelled: Any, name: Callable[[Decision], str]) -> list[str]:
        pair = f"{name(self.candidate)} is {'no ' * labelled}worse than {name(self.than)}"
        by = f", by a margin of {self.margin:g}" if labelled else f" by more than {self.margin:g}"
        return [f"{pair}{by if self.margin else ''}."]

    def promise(self, tolerance: Any) -> str:
        return f"The true difference is on that side of the margin{to_within(tolerance)}."

    def saved(self) -> dict[str, Any]:
        saved = super().saved()
        for name in "candidate", "than":
            saved["options"][name] = sorted(getattr(self, name), key=repr)
        return saved
