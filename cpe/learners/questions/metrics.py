"""The base of the questions' learner: a model for each metric, and bounds for each score."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats
from cpe.core.state import restore, snapshot
from cpe.core.stats import Stats
from cpe.learners.base import Problem, StatefulLearner
from cpe.learners.models.learner import kinds_for
from cpe.learners.questions.joint import apart
from cpe.learners.questions.scores import MeasuredScore


class MetricLearner(StatefulLearner):
    """A learner that is told several metrics at once, as `joined` statistics.

    Attributes:
        inquiry: What is asked.
        models: The estimates and intervals of each metric.
        scores: The metric and the bounds of each score that is measured, by its row.
    """

    def start(self, problem: Problem) -> None:
        assert problem.inquiry is not None, "a plain question has learners of its own"
        self.inquiry = inquiry = problem.inquiry
        own = {
            metric: replace(
                problem, noise=noise, cases=problem.cases and problem.cases.of_metric(at)
            )
            for at, (metric, noise) in enumerate(inquiry.noises.items())
        }
        self.models = {metric: kinds_for(each)[0](each) for metric, each in own.items()}
        self._first = next(iter(self.models))
        super().start(problem)
        self.scores = {
            row: (score.metric, MeasuredScore(self.models[score.metric], score.scoring))
            for row, score in enumerate(inquiry.scores)
            if score.metric is not None
        }

    @property
    def stats(self) -> Stats:
        """The values of the first metric."""
        return self.models[self._first].stats

    @stats.setter
    def stats(self, stats: Stats) -> None:
        self.models[self._first].stats = stats

    def absorb(self, history: Stats) -> None:
        self._add(self._by_metric(history))

    def concerns(self) -> dict[str, str]:
        return {code: text for m in self.models.values() for code, text in m.concerns().items()}

    def state(self) -> dict[str, Any]:
        models = tuple((snapshot(model.stats), snapshot(model)) for model in self.models.values())
        scores = tuple(snapshot(score) for _, score in self.scores.values())
        return super().state() | {"models": models, "scores": scores}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        for model, (stats, saved) in zip(self.models.values(), state["models"], strict=True):
            restore(model, saved).stats = restore(model.stats, stats)
        for (_, score), saved in zip(self.scores.values(), state["scores"], strict=True):
            restore(score, saved)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if hasattr(self, "scores"):
            twin.models = {metric: copy.copy(model) for metric, model in self.models.items()}
            twin.scores = {row: (m, copy.copy(score)) for row, (m, score) in self.scores.items()}
        return twin

    def _by_metric(self, stats: Stats) -> dict[str, Stats]:
        """Return `joined` statistics by metric. A round with no pull may come as one for all."""
        return dict(zip(self.models, cycle(apart(stats))))

    def _add(self, batches: Mapping[str, Stats]) -> None:
        """Give each model its values. This makes no bet on them."""
        for metric, model in self.models.items():
            model.add(batches[metric])

    def _intervals(self, seen: Mapping[str, Stats]) -> dict[str, tuple[Floats, Floats]]:
        far = np.full(self.problem.oracle.size, np.inf)
        return {
            metric: model.intervals(seen[metric]) if model.problem.noise else (-far, far)
            for metric, model in self.models.items()
        }

    def _variances(self) -> Floats:
        """Return the variance of one value, by score and arm."""
        variances = np.zeros((len(self.inquiry.scores), self.problem.oracle.size))
        for row, (metric, score) in self.scores.items():
            variances[row] = score.variances(self.models[metric])
        return variances
