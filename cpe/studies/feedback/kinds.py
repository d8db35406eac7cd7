"""The kinds of feedback by name, and the choice among them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cpe.core.errors import InputError
from cpe.core.objective import Objective
from cpe.data.joint import JointSource
from cpe.data.scores import Scores
from cpe.noise import Noise
from cpe.spaces.base import DecisionSpace
from cpe.studies.cases import Cases
from cpe.studies.feedback.arms.feedback import ArmFeedback
from cpe.studies.feedback.base import Feedback
from cpe.studies.feedback.cases.feedback import CaseFeedback
from cpe.studies.feedback.decisions.parts import PartsFeedback
from cpe.studies.feedback.decisions.totals import TotalFeedback

KINDS: dict[str, type[Feedback]] = {
    kind.name: kind for kind in (ArmFeedback, CaseFeedback, PartsFeedback, TotalFeedback)
}
"""Each kind, under the name that `Study.feedback` gives. A new one is registered here."""


def feedback_for(
    name: Any, cases: Any, space: DecisionSpace, noise: Noise | None, objective: Objective
) -> Feedback:
    """Return the feedback that the arguments `feedback=` and `cases=` ask for."""
    names = list(dict.fromkeys(kind.argument for kind in KINDS.values()))
    if not (isinstance(name, str) and name in names):
        *others, last = (f'"{each}"' for each in names)
        raise InputError(f"feedback must be {', '.join(others)} or {last}; got {name!r}")
    if cases is None:
        return KINDS[name](space, noise, objective)
    if name != CaseFeedback.argument:
        raise InputError(
            f"cases= measures one arm on one case, and cannot go with feedback={name!r}; let "
            "the function that measures a decision draw a case at random"
        )
    return CaseFeedback(space, noise, objective, cases)


def cases_of(cases: Any, feedback: str, source: Any) -> Any:
    """Return the cases that were given, or else those of a table of scores.

    A table that is the source of the values tells whether its cells repeat. One that only lends
    its cases to a function does not.
    """
    if isinstance(source, JointSource):
        source = next(iter(source.metrics.values()))
    is_table = isinstance(source, Scores)
    if cases is None:
        if not is_table or feedback != CaseFeedback.argument:
            return None
        cases = source
    cases = cases if isinstance(cases, Cases) else Cases(cases)
    if cases.repeatable is not None:
        return cases
    if is_table:
        return replace(cases, repeatable=source.repeatable)
    return replace(cases, items=cases.items.lists) if isinstance(cases.items, Scores) else cases
