"""A question together with the metrics, the objective and the limits that it is about."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.core.objective import Objective
from cpe.noise import ArmNoise
from cpe.questions.base import Answer, Estimates, Floor, Question
from cpe.questions.best import Best
from cpe.questions.limits import Limit
from cpe.questions.search import RivalSearch
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True, eq=False)
class Score:
    """A metric in one role. `scoring` makes more of it better. A known objective has no metric."""

    metric: str | None
    scoring: Objective


@dataclass(frozen=True, eq=False)
class Inquiry:
    """All that a study asks. Its arrays are over the arms of the learner's oracle.

    Attributes:
        question: The question.
        noises: The noise model of each metric, as measured. Only a fixed budget may have None.
        objective: The metric to optimise, or each arm's known value. None if the question names
            its own metrics.
        scoring: The weights, which apply to every metric, and the objective's offsets and sign.
        limits: The limits, by metric.
        tolerances: The tolerances of the question's metrics, if they differ.
    """

    question: Question
    noises: Mapping[str, ArmNoise | None]
    objective: str | Floats | None
    scoring: Objective
    limits: Mapping[str, Limit] = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)

    @property
    def plain(self) -> bool:
        """Whether it asks only for the best total of one metric, which every learner can find."""
        return self.question == Best() and not self.limits and isinstance(self.objective, str)

    @cached_property
    def scores(self) -> list[Score]:
        """The scores that the question compares, and then one for each end of a limit."""
        named = self.objective if isinstance(self.objective, str) else None
        own = [self._score(*pair) for pair in (self.question.scores() or {}).items()]
        limited = [self._score(metric, low) for metric, low, _, _ in self._ends]
        return (own or [Score(named, self.scoring)]) + limited

    @cached_property
    def floors(self) -> tuple[Floor, ...]:
        """The limits, in terms of the scores."""
        ends = enumerate(self._ends, len(self.scores) - len(self._ends))
        return tuple(Floor(score, level, slack) for score, (_, _, level, slack) in ends)

    def check(self, oracle: Oracle) -> None:
        """Raise an error that says why the question cannot be answered, if it cannot."""
        name, own = type(self.question).__name__, self.question.scores()
        for metric, limit in self.limits.items():
            if not isinstance(limit, Limit):
                raise InputError(
                    f"the limit on {metric!r} must be a cpe.Limit, such as cpe.Limit(at_most=1); "
                    f"got {limit!r}"
                )
        for used in [score.metric for score in self.scores]:
            if used is not None and used not in self.noises:
                raise InputError(f"{used!r} is not a metric; they are {name_some(self.noises)}")
        if self.limits and not self.question.takes_limits:
            raise InputError(f"{name} takes no limits on measured metrics; Best and Ranking do")
        if own is None and self.objective is None:
            raise InputError(f"give objective=, one of the metrics {name_some(self.noises)}")
        if own and (self.scoring.minimize or self.scoring.offsets.any()):
            raise InputError(f"{name} names its own directions, and takes no minimize or offsets")
        if self.tolerances and self.tolerances.keys() != (own or {}).keys():
            wanted = f"one for each of {name_some(own)}" if own else "one number"
            raise InputError(f"the tolerance of {name} is {wanted}; got {dict(self.tolerances)}")
        if self.plain:
            return
        if all(score.metric is None for score in self.scores):
            raise InputError(
                "the objective is known and no metric has a limit, so nothing needs measuring; "
                "give limits=, or name a metric as the objective"
            )
        self.question.listed(oracle)

    def estimates(
        self, oracle: Oracle, decisions: Mask, means: Mapping[str, Floats], tolerance: float
    ) -> Estimates:
        """Return what the question is given, from each metric's means as measured."""
        rows = [
            score.scoring.scores(
                np.asarray(self.objective) if score.metric is None else means[score.metric]
            )
            for score in self.scores
        ]
        tolerances = [self.tolerances.get(score.metric or "", tolerance) for score in self.scores]
        return Estimates(oracle, decisions, np.array(rows), np.array(tolerances), self.floors)

    def total(self, decision: Mask, means: Floats, ends: Floats) -> tuple[float, float, float]:
        """Return a decision's value and its ends, from those of the first metric's arms.

        They do not matter if the objective is known. `ends` has a row of low and one of high ends.
        """
        scoring = self.scores[0].scoring
        if self.scores[0].metric is None:
            means, ends = np.asarray(self.objective), np.array([self.objective] * 2)
        rows = scoring.scores(means), *scored_ends(scoring, *ends)
        total, *others = (scoring.sign * self.question.value(row[decision]) for row in rows)
        return total, min(total, *others), max(total, *others)

    def is_right(
        self, oracle: Oracle, answer: Answer, means: Mapping[str, Floats], tolerance: float
    ) -> bool:
        """Whether an answer keeps the question's promise, given each metric's true means."""
        listed = self.question.listed(oracle)
        truth = self.estimates(oracle, answer.decisions, means, tolerance)
        if listed is not None:
            truth = replace(truth, decisions=listed)
        if (right := self.question.is_right(answer, truth)) is not None:
            return right
        for claim in answer.claims:
            if truth.meet(claim.conditions, truth.rivals(claim)).any():
                return False
            if listed is None and claim.among is None:
                rows = [truth.means[each.score] for each in claim.conditions]
                bars = [truth.bar(each) for each in claim.conditions]
                if not RivalSearch(oracle).rules_out(claim, rows, bars):
                    return False
        return True

    @cached_property
    def _ends(self) -> list[tuple[str, bool, float, float]]:
        """For each end of a limit: the metric, whether less is better, the level and the slack."""
        return [
            (metric, low, -end if low else end, limit.slack)
            for metric, limit in self.limits.items()
            for low, end in ((False, limit.at_least), (True, limit.at_most))
            if end is not None
        ]

    def _score(self, metric: str, minimize: bool) -> Score:
        """Return the score of a metric other than the objective."""
        weights = self.scoring.weights
        return Score(metric, Objective(weights, np.zeros_like(weights), minimize))


def scored_ends(scoring: Objective, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the ends of the scores, given those of the means."""
    first, second = (scoring.scores(np.where(scoring.weights == 0, 0, end)) for end in (low, high))
    return np.minimum(first, second), np.maximum(first, second)
