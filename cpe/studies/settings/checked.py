"""A study's settings."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cpe.core.arguments import checked_seed
from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.objective import Objective
from cpe.learners.base import Goal, Learner
from cpe.noise import ArmNoise, Noise
from cpe.questions import Best, Inquiry, Limit, Question, restored
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle
from cpe.studies.feedback import Feedback
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.lost import LossRule, RecordedLosses, checked_failures
from cpe.studies.feedback.metrics import UNNAMED
from cpe.studies.settings import algorithms, fingerprints, metrics, noises, numbers
from cpe.studies.settings.declaring import Option, declared_in, setting
from cpe.studies.settings.dropping import Without

_LEAST_SHARE = 1e-250
"""A smaller part of delta would round to 0."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """What a study was asked to do. `configure` builds one from a user's arguments.

    Each `setting` declares a keyword of `Study`, which documents it. The other fields follow.

    Attributes:
        learner: The learner, not started. Each attempt runs a copy.
        space: The space as it was given.
        candidates: The objects that `measure` gets in place of the arms' labels, if there are any.
            It is empty if a stored study was opened without them.
        oracle: Its decisions without the dropped arms, showing only the arms on which they differ.
        dropped: The positions of the arms that the study does without.
        kept_share: The part of the arms that still matter after that.
    """

    models: noises.Noises = setting(
        name="noise",
        store=noises.store,
        restore=noises.restore,
        option=Option("MODEL", noises.FORMS, noises.parse, by_metric=True),
    )
    minimize: bool = setting(lambda given, _: False if given is None else given)
    delta: float = setting(
        numbers.delta, option=Option("P", "the chance of a wrong certificate (0.05)", float)
    )
    tolerances: float | Mapping[str, float] = setting(
        lambda given, _: 0.0 if given is None else numbers.tolerances(given),
        name="tolerance",
        changed_by="study.set_tolerance",
        option=Option("X", "how far from the best total will do (0)", float, by_metric=True),
    )
    precision: float | None = setting(
        numbers.precision,
        scope="search",
        option=Option("X", "measure the answer until its total is known within this", float),
    )
    budget: float | None = setting(
        scope="search",
        changed_by="study.raise_budget",
        option=Option("N", "the most to spend; alone, a fixed budget", float),
    )
    prices: Floats | None = setting(
        numbers.costs, name="costs", scope="search", store=numbers.store
    )
    learner: Learner = setting(
        name="algorithm",
        scope="search",
        store=algorithms.store,
        restore=algorithms.restore,
        agree=algorithms.agree,
        option=Option("NAME", "the learner (verify, or design for a fixed budget)"),
    )
    seed: int | None = setting(
        lambda given, _: checked_seed(given),
        scope="search",
        option=Option("N", "makes the run repeatable", int),
    )
    expire_after: float | None = setting(
        numbers.expire_after,
        scope="study",
        option=Option("SECONDS", "then reissue an open request", float),
    )
    lists: Lists | None = setting(
        lambda given, arms: None if given is None else Lists.of(given, arms),
        name="cases",
        store=lambda lists, _: lists and fingerprints.described_lists(lists),
        restore=lambda stored, arms: stored and fingerprints.stored_lists(stored, len(arms)),
        agree=fingerprints.lists_agree,
    )
    feedback: Feedback = setting(
        default="arm",
        store=lambda kind, _: kind.argument,
        option=Option("KIND", "what one pull measures: arm, decision or total (arm)"),
    )
    weights: Floats | None = setting(
        partial(numbers.by_arm, name="weights", neutral=1.0), store=numbers.store
    )
    offsets: Floats | None = setting(
        partial(numbers.by_arm, name="offsets", neutral=0.0), store=numbers.store
    )
    optimised: str | Floats | None = setting(
        metrics.objective, name="objective", store=metrics.store_objective
    )
    limits: Mapping[str, Limit] = setting(
        metrics.limits,
        store=lambda limits, _: {name: asdict(one) for name, one in limits.items()} or None,
        restore=lambda stored, _: stored and {name: Limit(**one) for name, one in stored.items()},
    )
    question: Question = setting(
        metrics.question,
        store=lambda question, _: None if question == Best() else question.saved(),
        restore=lambda stored, _: stored and restored(stored),
    )
    failures: str = setting(
        lambda given, _: checked_failures(given),
        default="unknown",
        changed_by="study.set_failures",
        option=Option("KIND", "a lost value is unknown, unrelated or the worst (unknown)"),
    )

    space: DecisionSpace
    candidates: Mapping[Any, Any] | None
    oracle: Oracle
    goal: Goal
    objective: Objective
    dropped: tuple[int, ...] = ()
    kept_share: float = 1.0

    @cached_property
    def arms(self) -> Arms:
        """All the space's arms."""
        return Arms(self.space.arms)

    @cached_property
    def costs(self) -> Floats:
        """The price of a pull of each arm."""
        return np.ones(len(self.arms)) if self.prices is None else self.prices

    @property
    def priced(self) -> bool:
        """Whether the user gave those prices."""
        return self.prices is not None

    @property
    def noise(self) -> Noise | None:
        """The first metric's noise model. That is the objective's, if the objective is measured."""
        return self.feedback.noise

    @property
    def tolerance(self) -> float:
        """The tolerance, or the least of those by metric."""
        given = self.tolerances
        return min(given.values()) if isinstance(given, Mapping) else given

    @cached_property
    def by_metric(self) -> dict[str, Settings]:
        """For each metric, the settings of a plain study of it alone."""
        plain: dict[str, Any] = {"optimised": UNNAMED, "limits": {}, "question": Best()}
        return {
            name: replace(self, feedback=own, objective=own.objective, **plain)
            for name, own in (self.feedback.metrics or {UNNAMED: self.feedback}).items()
        }

    @cached_property
    def deciding(self) -> list[str]:
        """The metrics that the answer depends on. They are the first of `by_metric`."""
        return metrics.deciding(self.optimised, self.question, self.limits)

    @cached_property
    def inquiry(self) -> Inquiry:
        """All that is asked, over the arms that `oracle` shows."""
        shown, optimised = self.oracle.shown, self.optimised
        own = {name: self.by_metric[name] for name in self.deciding}
        return Inquiry(
            self.question,
            {name: one.arm_noise[shown] if one.noise else None for name, one in own.items()},
            optimised[shown] if isinstance(optimised, np.ndarray) else optimised,
            self.objective[shown],
            self.limits,
            self.tolerances if isinstance(self.tolerances, Mapping) else {},
        )

    @cached_property
    def plain(self) -> bool:
        """Whether it asks only for the best total of one measured metric."""
        return self.question == Best() and not self.limits and isinstance(self.optimised, str)

    @property
    def arm_noise(self) -> ArmNoise:
        """The noise model over all arms, in the user's units. For totals it has one entry."""
        return self.feedback.range.noise

    @cached_property
    def losses(self) -> LossRule:
        """What becomes of lost values. It raises if the study has no worst value to give them."""
        feedback, noise = self.feedback, self.arm_noise
        if self.failures == "worst" and np.isinf(feedback.range.worst_ends).any():
            raise InputError('failures="worst" needs a worst value: noise=cpe.Bounded(low, high)')
        # The middle of the range would distort a fixed budget's answer, and a fit to totals.
        centred = self.goal == "confidence" and feedback.reveals_arms
        proven = not (noise.approximate or noise.quantile) and feedback.fresh_draws
        return LossRule(self.failures, noise, feedback.range.worst_ends, centred, proven)

    def losses_of(self, metric: str) -> LossRule:
        """Return a metric's `losses`. One with no role has no worst value, and needs no proof."""
        own, limit = self.by_metric[metric], self.limits.get(metric)
        if metric not in self.deciding:
            failures = "unknown" if self.failures == "worst" else self.failures
            worst = own.feedback.range.worst_ends
            return RecordedLosses(failures, own.arm_noise, worst, centred=False, proven=False)
        if self.failures == "worst" and limit and None not in (limit.at_least, limit.at_most):
            raise InputError(f'failures="worst" needs a worse end, and {metric!r} has two limits')
        return own.losses

    def tolerance_of(self, metric: str) -> float:
        """Return the tolerance that holds for a metric."""
        given = self.tolerances
        return given[metric] if isinstance(given, Mapping) else given

    def without(self, dropped: tuple[int, ...]) -> Settings:
        """Return the settings for the decisions that hold none of those arms."""
        if dropped == self.dropped:
            return self
        oracle = Oracle(Without(self.space, self.mask(dropped)))
        oracle = oracle.reduced() if self.plain else oracle.usable()
        kept = self.kept_share * min(max(oracle.size, 1) / max(self.oracle.size, 1), 1.0)
        return replace(self, oracle=oracle, dropped=dropped, kept_share=kept)

    def chosen_among(self, left_out: int, jointly: bool) -> Settings:
        """Return the settings for a learner whose arms were perhaps chosen by its own values.

        Args:
            left_out: How many arms there were beside the space's.
            jointly: Whether delta is shared among all sets of arms, and not only among the arms.
        """
        if jointly:
            every, gone = len(self.arms) + left_out, len(self.dropped) + left_out
            share = 1 / ((gone + 1) * (gone + 2) * math.comb(every, gone))
            return replace(self, kept_share=max(share, _LEAST_SHARE))
        size = max(self.oracle.size, 1) / self.kept_share
        share = self.kept_share * size / (size + left_out)
        return replace(self, kept_share=share) if left_out else self

    def mask(self, positions: Any) -> Mask:
        """Return the mask of some arms' positions."""
        mask = np.zeros(len(self.arms), bool)
        mask[np.asarray(positions, np.int64)] = True
        return mask

    def checked_budget(self, budget: Any) -> float:
        """Return `budget` as a number, if it pays for one pull of each arm that matters."""
        least, reason = self.feedback.least_budget(self.costs, self.oracle.shown)
        number = as_number(budget)
        if not least * (1 - 1e-12) <= number < math.inf:
            raise InputError(
                f"budget must be a finite number of at least {least:.15g}{reason}; got {budget!r}"
            )
        return number if self.priced else int(number)


SETTINGS = declared_in(Settings)
"""Each setting's declaration, by keyword."""
