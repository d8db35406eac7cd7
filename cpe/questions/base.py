"""What a question is: a way to choose an answer, and the claims that would make it right."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, Decision, as_number
from cpe.spaces.oracle import Oracle

MOST_LISTED = 1000
"""The most decisions for a question that needs them all."""


@dataclass(frozen=True, eq=False)
class Lead:
    """A condition on a rival: its total of a score exceeds that of some arms by more than `by`.

    Attributes:
        over: Those arms, usually a decision. With none, the condition is on the rival's own total.
        by: The lead to exceed.
        score: The score's row in `Estimates.means`.
        tolerant: Whether the score's tolerance is added to `by`.
        or_ties: Whether a lead of exactly that much meets the condition too.
    """

    over: Mask
    by: float = 0.0
    score: int = 0
    tolerant: bool = True
    or_ties: bool = False


@dataclass(frozen=True, eq=False)
class Claim:
    """The statement that no rival meets all of some conditions.

    Attributes:
        conditions: At least one.
        among: The rivals, one set of arms a row. None stands for every decision of the space.
        besides: Decisions that are no rivals, one a row.
    """

    conditions: tuple[Lead, ...]
    among: Mask | None = None
    besides: Mask | None = None


@dataclass(frozen=True, eq=False)
class Answer:
    """An answer, which is right if all its claims are true.

    Attributes:
        decisions: The decisions that it names, one a row.
        claims: What a certificate must prove.
        verdict: The answer to a question of yes or no, which compares the first two decisions.
    """

    decisions: Mask
    claims: tuple[Claim, ...]
    verdict: bool | None = None


@dataclass(frozen=True)
class Floor:
    """One end of a limit: a total of the score should reach `level`, and may miss it by `slack`."""

    score: int
    level: float
    slack: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a question chooses its answer from.

    Attributes:
        oracle: The space.
        decisions: All the decisions if they are listed, and otherwise those met so far. One that
            contradicts a claim is added, and the question is asked again.
        means: A row for each score, and a column for each arm. A score is a weighted metric, with
            the sign that makes more better. The question's own come first, then the limits'.
        tolerances: The tolerance of each score.
        floors: The limits.
        variances: Those of the means, while the answer serves to choose the next pulls. A hopeful
            answer may then save some. They are None when the likeliest answer is wanted.
    """

    oracle: Oracle
    decisions: Mask
    means: Floats
    tolerances: Floats
    floors: tuple[Floor, ...] = ()
    variances: Floats | None = None

    def bar(self, condition: Lead) -> float:
        """Return the number that a lead must exceed. A difference within rounding is a tie."""
        bar = condition.by + condition.tolerant * float(self.tolerances[condition.score])
        size = max(float(np.abs(self.means[condition.score]).max(initial=0.0)), abs(bar), 1e-290)
        return (
            bar if np.isinf(bar) else bar + (-size if condition.or_ties else size) * 10 * ROUNDING
        )

    def meet(self, conditions: Iterable[Lead], rivals: Mask) -> Mask:
        """Return the rows of `rivals` that meet all the conditions, by these means."""
        met = np.ones(len(rivals), bool)
        for each in conditions:
            flips = rivals.view(np.int8) - each.over.view(np.int8)
            met &= flips @ self.means[each.score] > self.bar(each)
        return met

    def rivals(self, claim: Claim) -> Mask:
        """Return the rivals of a claim that are at hand."""
        rows = self.decisions if claim.among is None else claim.among
        return rows if claim.besides is None else rows[~within(rows, claim.besides)]


class Question(ABC):
    """What a study is to find out. A subclass is a frozen dataclass of its options."""

    takes_limits: ClassVar[bool] = False
    """Whether `answer` respects `Estimates.floors`."""

    @abstractmethod
    def answer(self, estimates: Estimates) -> Answer:
        """Return the likeliest answer. Its claims should hold if the estimates are exact."""

    def scores(self) -> dict[str, bool] | None:
        """Return the metrics to compare, and whether less is better; or None for the objective."""
        return None

    def listed(self, oracle: Oracle) -> Mask | None:
        """Return all decisions that matter, or None to have them sought as rivals of the claims."""
        needs = f"{type(self).__name__} needs them all, which Ranking and limits do not"
        return oracle.listed(MOST_LISTED, needs)

    def witnesses(self) -> int | None:
        """Return a number of decisions that are enough to expose every wrong answer, or None.

        They may depend on the true means, but not on the data or the tolerance. A wrong answer
        must have a claim that one of them, or a part of one, contradicts. Fewer save pulls.
        """
        return None

    def value(self, scores: Floats) -> float:
        """Return what a decision is worth, given the scores of its arms. It rises with each."""
        return float(scores.sum())

    @property
    def sums(self) -> bool:
        """Whether `value` is the sum."""
        return type(self).value is Question.value

    def is_right(self, answer: Answer, truth: Estimates) -> bool | None:
        """Return whether the answer keeps the promise, or None if that is up to its claims."""
        return None

    def labelled(self, answer: Answer, arms: Arms) -> Any:
        """Return the answer as a result gives it."""
        return tuple(map(arms.labels, answer.decisions))

    def sentences(self, labelled: Any, name: Callable[[Decision], str]) -> list[str]:
        """Return the lines that print an answer. `name` gives the text of a decision."""
        return [name(decision) for decision in labelled]

    def promise(self, tolerance: Any) -> str:
        """Say in a sentence what a certified answer is known to be."""
        return f"The answer to {self!r} is right{to_within(tolerance)}."

    def saved(self) -> dict[str, Any]:
        """Return the question as plain data, for a study's file."""
        return {"name": type(self).__name__, "options": dict(vars(self))}


class OneDecision(Question):
    """A question whose answer is one decision, or None."""

    def witnesses(self) -> int:
        return 1

    def labelled(self, answer: Answer, arms: Arms) -> Decision | None:
        return next(map(arms.labels, answer.decisions), None)

    def sentences(self, labelled: Any, name: Callable[[Decision], str]) -> list[str]:
        return ["No decision meets the limits." if labelled is None else name(labelled)]


def within(rows: Mask, others: Mask) -> Mask:
    """Return which of `rows` are among `others`."""
    known = {row.tobytes() for row in others}
    return np.array([row.tobytes() in known for row in rows], bool)


def to_within(tolerance: Any) -> str:
    """Return the words that end a promise with a tolerance, which may be one for each metric."""
    if hasattr(tolerance, "items"):
        return ", to within " + " and ".join(f"{t:g} of {name}" for name, t in tolerance.items())
    return f", to within {tolerance:g}" if tolerance else ""


def checked_margin(value: Any, what: str) -> float:
    """Return `value` as a float, or refuse one that is negative or no finite number."""
    if isinstance(value, bool) or not 0 <= as_number(value) < np.inf:
        raise InputError(f"{what} must be a finite number of at least 0; got {value!r}")
    return float(value)
