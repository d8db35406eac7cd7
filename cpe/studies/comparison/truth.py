"""A source's true means, by which a comparison judges the learners' answers."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from cpe.analysis.lower_bounds.report import lower_bound
from cpe.core.arrays import FLOAT_ERROR, Floats
from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import Decision, name_some
from cpe.core.stats import Stats
from cpe.data.joint import JointSource
from cpe.data.sources import Replay, Simulator
from cpe.noise import Bounded, Gaussian
from cpe.questions import Answer
from cpe.studies.settings import Settings


class Truth:
    """Judges answers in the objective's units, by the means of the values that learners get.

    Attributes:
        best: A best decision.
        least_pulls: Gives the lower bound at a delta and a tolerance, and keeps it for other rows.
        notes: Caveats for whoever shows the verdict.
    """

    def __init__(self, settings: Settings, source: Any) -> None:
        metrics = [*settings.feedback.metrics]
        sources = source.picked(metrics) if isinstance(source, JointSource) else [source]
        self._settings, self._source = settings, (source := sources[0])
        self.least_pulls = cache(self._least_pulls)
        self.notes: list[str] = []
        _check(settings, source)
        capped = isinstance(settings.noise, Bounded) and settings.noise.clip
        if capped and not (settings.feedback.reveals_arms and isinstance(source, Replay)):
            self.notes.append("Values were capped, but answers are judged by the uncapped means.")
            capped = False
        self._logs = settings.feedback.true_values(source)
        if capped and self._logs is not None:
            limits = settings.arm_noise.limits
            self._logs = [log.clip(*limits(arm)) for arm, log in enumerate(self._logs)]
        if isinstance(source, Replay) and self._logs is not None and source.lost.array.any():
            self._logs = self._with_losses(self._logs, source)
        if (level := settings.arm_noise.quantile) is not None:
            self._means = _quantiles(level, self._logs, source)
        elif self._logs is None:
            self._means = self._by_arm(source.means)
        else:
            self._means = np.array([log.mean() for log in self._logs])
        self._scores, oracle = settings.objective.scores(self._means), settings.oracle
        self._best = oracle.whole(oracle.argmax(self._scores[oracle.shown]))
        self.best = settings.arms.labels(self._best)
        self._by_metric = dict.fromkeys(settings.deciding[:1], self._means)
        for name, own in zip(settings.deciding[1:], sources[1:], strict=False):
            self._by_metric[name] = Truth(settings.by_metric[name], own)._means

    def keeps_promise(self, answer: Answer | None, settings: Settings) -> bool:
        """Whether a learner's answer to a question is right, with the tolerance of `settings`."""
        means = {name: each[settings.oracle.shown] for name, each in self._by_metric.items()}
        right = settings.inquiry.is_right
        return answer is not None and right(settings.oracle, answer, means, settings.tolerance)

    def value(self, decision: Decision) -> float:
        """Return a decision's true value."""
        return self._settings.objective.value(self._settings.arms.mask(decision), self._means)

    def gap(self, decision: Decision | None) -> float:
        """Return how far a decision is from the best value; infinite for no answer."""
        return math.inf if decision is None else max(math.fsum(self._losses(decision)), 0.0)

    def wrong(self, decision: Decision | None, tolerance: float) -> bool:
        """Whether a decision misses the best value by more than the tolerance and rounding."""
        rounding = 0.0 if decision is None else FLOAT_ERROR * np.abs(self._losses(decision)).sum()
        return bool(self.gap(decision) > tolerance + rounding)

    def _least_pulls(self, delta: float, tolerance: float) -> float | None:
        """Return the lower bound for Gaussian noise of the source's spread, if one applies."""
        settings, sigmas = self._settings, self._sigmas()
        if sigmas is not None:
            sigmas = settings.feedback.bound_sigmas(self._source, sigmas)
        if sigmas is None or not settings.plain:
            return None
        try:
            floor = lower_bound(
                settings.space,
                self._scores,
                sigmas * np.abs(settings.objective.weights),
                delta,
                tolerance=tolerance,
                feedback=settings.feedback.name,
            )
        except TooLargeError as error:
            self.notes.append(f"There is no lower bound: {error}.")
            return None
        if not floor.converged:
            self.notes.append("The lower bound ran out of time, so the ratios may be too high.")
        elif not floor.tight:
            self.notes.append("The lower bound may be loose, so the ratios may be too high.")
        return floor.pulls

    def _with_losses(self, logs: list[Floats], source: Replay) -> list[Floats]:
        """Return the logs with their lost values, if the settings say what those are worth."""
        if self._settings.failures != "worst":
            self.notes.append("Some values are lost, and answers are judged by the others.")
            return logs
        worst = self._settings.losses.worst
        return [
            np.append(log, [worst.take(at, mode="clip")] * source.lost.get(arm, 0))
            for at, (arm, log) in enumerate(zip(self._settings.arms, logs, strict=True))
        ]

    def _sigmas(self) -> Floats | None:
        """Return the standard deviation of each arm's values, if it is known."""
        source, settings = self._source, self._settings
        if settings.arm_noise.quantile is not None:
            return None
        if not isinstance(source, Simulator | Replay):
            sigmas = settings.arm_noise.sigmas(Stats.empty(len(self._means)))
            known = isinstance(settings.noise, Gaussian)
            return sigmas + np.zeros_like(self._means) if known else None
        if isinstance(source, Simulator) and source.sigma is not None:
            return self._by_arm(source.sigma)
        if self._logs is not None:
            return np.array([log.std() for log in self._logs])
        return np.asarray(np.sqrt(self._means * (1 - self._means)))

    def _losses(self, decision: Decision) -> Floats:
        differ = self._settings.arms.mask(decision) != self._best
        return np.asarray(np.where(self._best, self._scores, -self._scores)[differ])

    def _by_arm(self, values: Any) -> Floats:
        arms = self._settings.arms
        return arms.vector([values.get(arm, 0.0) for arm in arms], "the source's means")


def _quantiles(level: float, logs: list[Floats] | None, source: Any) -> Floats:
    """Return the true quantile of each arm's logged values."""
    if logs is None or not getattr(source, "repeatable", True):
        raise InputError(
            "with cpe.Quantile, answers are judged by the source's true quantiles, which only a "
            "cpe.Replay, or a table with one value in each cell, can tell"
        )
    arms = np.repeat(np.arange(len(logs)), list(map(len, logs)))
    return Stats.of(len(logs), arms, np.concatenate(logs), level).means


def _check(settings: Settings, source: Any) -> None:
    if not hasattr(getattr(source, "means", None), "items"):
        raise InputError(
            "source must know its true means, as cpe.Simulator and cpe.Replay do: a mapping "
            f"by arm named .means; got {type(source).__name__}"
        )
    needed = settings.arms.pick(settings.oracle.shown | settings.oracle.always)
    if missing := [arm for arm in needed if arm not in source.means]:
        raise InputError(
            f"the source has no mean for {name_some(missing)}; its arms are "
            f"{name_some(arm for arm, _ in source.means.items())}"
        )
